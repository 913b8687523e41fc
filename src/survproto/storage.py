"""Writing files that are either whole or absent, and tables in which text stays text."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survproto.errors import UserError

# Spreadsheets run a cell that starts with = + - or @, and show it as text after an apostrophe.
_FORMULA = r"'*[=+\-@\t\r]"
_ARRAY = "$array"
_TEXT_COLUMNS = ("patient", "stratum", "site", "view", "feature")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, and move it to ``path`` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        discard(scratch)


def discard(path: Path) -> None:
    """Remove a file or folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    """Write strict JSON atomically: an undefined number must be ``None``."""
    write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", path)


def read_json(path: Path) -> Any:
    """Read a file that ``write_json`` wrote."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from error


def split_arrays(content: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Take the arrays out of nested dictionaries, and leave JSON that refers to them by name."""
    arrays = {}

    def split(node: Any, key: str) -> Any:
        if isinstance(node, np.ndarray):
            arrays[key] = np.asarray(node, order="C")
            return {_ARRAY: key}
        if isinstance(node, Mapping):
            return {name: split(child, f"{key}/{name}") for name, child in node.items()}
        return node

    return split(content, ""), arrays


def join_arrays(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of ``split_arrays``."""
    if not isinstance(node, dict):
        return node
    if isinstance(node.get(_ARRAY), str):
        return arrays[node[_ARRAY]].copy()
    return {name: join_arrays(child, arrays) for name, child in node.items()}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index, with an apostrophe before text that looks like a formula."""
    with atomic(path) as scratch:
        _replace_text(table, f"^({_FORMULA})", r"'\1").to_csv(scratch, index=False)


def read_csv(path: Path) -> pd.DataFrame:
    """Read a table that ``write_csv`` wrote. Ids and names stay text, even ``007`` and ``NA``."""
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(_TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values=[""],
    )
    return _replace_text(table, f"^'({_FORMULA})", r"\1")


def _replace_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    names = table.columns.astype(str).str.replace(pattern, replacement, regex=True)
    return table.replace(pattern, replacement, regex=True).set_axis(names, axis=1)
