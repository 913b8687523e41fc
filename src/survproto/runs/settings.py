"""Which settings decide a run's results."""

from collections.abc import Mapping
from typing import Any

# The Lightning objects that watch a fit. A saved model has no use for them.
OBSERVERS = ("callbacks", "loggers")
# These change how a run is carried out or shown, and never what it finds.
RUNTIME_SETTINGS = frozenset(
    {
        "allow",
        "analysis",
        "dataset.mirror",
        "device",
        "gene_sets",
        "hydra",
        "model.device",
        "model.loggers",
        "report",
        "save_model",
        "threads",
        "trainer.loggers",
        "wandb",
        "workers",
    }
)


def deciding_settings(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A config without its ``RUNTIME_SETTINGS``. Two runs that agree on it are the same run."""
    return {
        key: deciding_settings(value, f"{prefix}{key}.") if isinstance(value, Mapping) else value
        for key, value in config.items()
        if f"{prefix}{key}" not in RUNTIME_SETTINGS
    }
