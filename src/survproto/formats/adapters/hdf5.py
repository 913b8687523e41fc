"""AnnData and MuData files. ``X`` is a view, and ``obs`` describes its samples."""

from functools import partial
from typing import Any

import pandas as pd

from survproto.errors import UserError
from survproto.formats import limits
from survproto.formats.cells import as_text
from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading
from survproto.formats.labels import ID_COLUMNS, SAMPLE_COLUMNS, column_key, counts_rows
from survproto.formats.matrices import Matrix
from survproto.formats.tables import Table

SUFFIXES = (".h5ad", ".h5mu")


def open_file(source: Source) -> Contents:
    """An AnnData file's one view, or a view for each modality of a MuData file.

    MuData stores each modality as an AnnData group under ``mod``, so anndata reads both.
    """
    with _open(source) as file:
        groups = {name: f"mod/{name}" for name in file["mod"]} if "mod" in file else {"": "/"}
        tables = [_obs(source, file, group) for group in dict.fromkeys(["/", *groups.values()])]
    # The file's own obs may repeat a modality's columns, as "rna:age".
    prefixes = tuple(f"{name}:" for name in groups)
    tables[0] = tables[0].loc[:, [not name.startswith(prefixes) for name in tables[0]]]
    return Contents(
        {name: partial(_read, source, group) for name, group in groups.items()},
        [Table.from_frame(obs.reset_index(), str(source)) for obs in tables],
    )


def _obs(source: Source, file: Any, group: str) -> pd.DataFrame:
    """The table of samples, indexed by their ids. AnnData numbers them if it was given none."""
    obs = _element(source, file, f"{group}/obs")
    keys = {column_key(name): name for name in obs}
    named = [keys[key] for key in (*SAMPLE_COLUMNS, *ID_COLUMNS) if key in keys]
    if named and counts_rows(obs.index.tolist()):
        obs = obs.set_axis(obs[named[0]].astype(object).map(as_text))
    return obs.drop(columns=keys.get("sample", [])).rename_axis("sample")


def _read(source: Source, group: str) -> Matrix:
    name = f"{source}, {group.removeprefix('mod/')}" if group != "/" else str(source)
    with reading(source), _open(source) as file:
        samples, features = (
            _obs(source, file, group).index,
            _element(source, file, f"{group}/var").index,
        )
        limits.check_shape(name, len(samples), len(features))
        values = _element(source, file, f"{group}/X")
        dense = values.toarray() if hasattr(values, "toarray") else values
        return Matrix.from_frame(pd.DataFrame(dense, samples, features), name)


def _open(source: Source) -> Any:
    try:
        import anndata  # noqa: F401
        import h5py
    except ImportError as error:
        raise UserError(f"To read {source}: pip install 'survproto[anndata]'") from error
    return h5py.File(source.path, "r")


def _element(source: Source, file: Any, key: str) -> Any:
    from anndata.io import read_elem

    if key not in file or (element := read_elem(file[key])) is None:
        raise UserError(f"{source} has no {key.lstrip('/')}, which AnnData needs for a view.")
    return element
