"""Checking settings against the signatures that take them, before anything is built."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from survproto.errors import UserError


def check_names(target: Callable[..., Any], values: Mapping[str, Any], key: str) -> None:
    """Refuse a setting under ``key`` that ``target`` does not take."""
    parameters = inspect.signature(target).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in values:
        if name not in parameters:
            near = get_close_matches(name, parameters, n=1)
            hint = f"Did you mean {key}.{near[0]}?" if near else "--cfg job shows all settings."
            raise UserError(f"{key}.{name} is no setting of {target.__name__}. {hint}")


def check_types(target: type, values: Mapping[str, Any], key: str) -> None:
    """Refuse a setting under ``key`` that contradicts its annotation in ``target`` or its bases."""
    for base in target.__mro__:
        for name, annotation in get_type_hints(base.__init__, include_extras=True).items():  # type: ignore[misc]
            if name in values:
                check_type(annotation, values[name], f"{key}.{name}")


def check_type(annotation: Any, value: Any, key: str) -> None:
    """Refuse a value that is not of this type. Nothing is converted: ``no`` is not false."""
    try:
        adapter = TypeAdapter(list[annotation], config=ConfigDict(arbitrary_types_allowed=True))
        adapter.validate_python([value], strict=True)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input should", "it should")
        if reason.endswith("partial"):
            reason = f"plugins are chosen with a slash, as in {key.replace('.', '/')}=..."
        raise UserError(f"{key} cannot be {value!r}: {reason}.") from error
