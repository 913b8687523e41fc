"""Cancer survival prediction from multi-omics data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survproto.api import SurvivalModel, load_dataset

__all__ = ["SurvivalModel", "load_dataset"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command line starts without torch."""
    if name in __all__:
        return getattr(import_module("survproto.api"), name)
    raise AttributeError(f"module 'survproto' has no attribute {name!r}")
