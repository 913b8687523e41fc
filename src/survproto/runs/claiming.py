"""Claiming an output folder, so that two runs never overwrite or mix with each other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from survproto.errors import UserError
from survproto.runs import schema
from survproto.storage import discard, read_json, write_json


@contextmanager
def claim(folder: Path, identity: Mapping[str, Any]) -> Iterator[None]:
    """Hold a folder that is new, or was begun by a run with the same JSON ``identity``."""
    folder.mkdir(parents=True, exist_ok=True)
    marker, elsewhere = folder / schema.IDENTITY, "Remove it, or choose another hydra.run.dir."
    try:
        lock = FileLock(folder / schema.LOCK).acquire(timeout=1)
    except Timeout as error:
        raise UserError(f"Another run is writing to {folder}.") from error
    with lock:
        taken = [name for name in (schema.CONFIG, *schema.RESULT_FILES) if (folder / name).exists()]
        # A run that failed before its first result leaves the folder free for any other.
        if marker.exists() and set(taken) - {schema.CONFIG}:
            if changed := _differences(read_json(marker), identity):
                raise UserError(
                    f"{folder} holds a different run: {', '.join(changed[:5])} changed. {elsewhere}"
                )
        elif taken and not marker.exists():
            raise UserError(
                f"{folder} already has {', '.join(taken)}. Choose another hydra.run.dir."
            )
        else:
            write_json(identity, marker)
        for inner in ("", schema.FINISHED_FOLDS, schema.FIGURES, schema.REPORT_TABLES):
            for leftover in list((folder / inner).glob(".partial-[0-9]*-*")):
                discard(leftover)
        yield


def _differences(old: Any, new: Any, key: str = "") -> list[str]:
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return [key.lstrip(".")] * (old != new)
    names = dict.fromkeys([*new, *old])
    return [d for n in names for d in _differences(old.get(n), new.get(n), f"{key}.{n}")]


def keep_apart(folder: Path, data: object) -> None:
    """Refuse to write results into the folder that the data is read from."""
    if data and Path(str(data)).expanduser().resolve() == folder.resolve():
        raise UserError(f"Results in {folder} would be read as its data. Choose another folder.")
