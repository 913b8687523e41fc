"""Reading the data set that ``conf/dataset`` describes: by name, from a folder, or pooled."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from survproto.data.assembly.joining import Features
from survproto.data.cohort import Cohort
from survproto.data.pooling import pool, with_auxiliary
from survproto.data.sources import downloads
from survproto.data.sources.folders import FolderFormat, read_folder
from survproto.errors import UserError, listed
from survproto.signatures import check_names, check_type

PAPER_VIEWS = ("mrna", "mirna")


def load(
    name: str = "folder",
    path: str | Path | None = None,
    *,
    cohorts: Sequence[str] | None = None,
    stratified: bool = False,
    views: Sequence[str] | None = None,
    covariates: Collection[str] = (),
    complete: bool = True,
    auxiliary: Sequence[str] = (),
    features: Features | None = None,
    scoring: bool = False,
    optional_views: bool = False,
    mirror: str | None = None,
    **folder_format: Any,
) -> Cohort:
    """Read a data set.

    Args:
        name: A folder under ``SURVPROTO_DATA``, or else one of the papers' data sets to download.
        path: A cohort's folder, or its only file, to read instead. The cohort takes its name.
        cohorts: Data sets or folders to pool instead, under ``name``.
        stratified: Whether risk sets stay within each of ``cohorts``.
        views: The views to read. By default every matrix at ``path``, else ``PAPER_VIEWS``.
        covariates: Clinical columns to predict from, or ``standard``.
        complete: Whether to keep only the patients who have every view.
        auxiliary: Data sets or folders to learn from as well.
        features: A saved model's features per view.
        scoring: Whether a saved model is to score the patients, who then need no outcome.
        optional_views: Whether those of ``views`` that a folder lacks are passed over.
        mirror: An address to download from, in place of the original hosts.
        **folder_format: The fields of ``FolderFormat``.
    """
    check_names(FolderFormat, folder_format, "dataset")
    check_type(bool, complete, "dataset.complete")
    check_type(bool, stratified, "dataset.stratified")
    views = _names(views) or (None if path is not None or features else list(PAPER_VIEWS))
    wanted = views or list(features or ())

    def read(folder: Path) -> Cohort:
        return read_folder(
            folder,
            FolderFormat(**folder_format),
            views=views,
            covariates=covariates,
            complete=complete,
            features=features or {},
            scoring=scoring,
            optional_views=optional_views,
        )

    if path is not None:
        cohort = read(Path(str(path)).expanduser())
    elif cohorts is None:
        cohort = replace(read(_locate(name, wanted, mirror)), name=name)
    elif members := _names(cohorts):
        cohort = pool(name, [read(_locate(one, wanted, mirror)) for one in members], stratified)
    else:
        raise UserError("dataset.cohorts is empty. List the cohorts to pool.")
    if scoring or not auxiliary:
        return cohort
    others = [
        read_folder(
            _locate(other, list(cohort.views), mirror),
            FolderFormat(),
            views=list(cohort.views),
            covariates=(),
            complete=False,
            features={},
            scoring=False,
            optional_views=True,
        )
        for other in _names(auxiliary)
    ]
    return with_auxiliary(cohort, others)


def _names(names: Sequence[str] | None) -> list[str]:
    """A list without repeats; ``dataset.views=mrna`` means ``[mrna]``."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names or ())))


def _locate(name: str, views: Sequence[str], mirror: str | None) -> Path:
    """The folder of a data set: under ``SURVPROTO_DATA``, in the cache, or at this path."""
    if root := os.environ.get("SURVPROTO_DATA"):
        if not Path(root).expanduser().is_dir():
            raise UserError(f"SURVPROTO_DATA is set to {root}, which is not a folder.")
        if (folder := Path(root).expanduser() / name).is_dir():
            return folder
    if name in downloads.NAMES:
        return downloads.fetch(name, views, mirror)
    if not Path(name).expanduser().exists():
        raise UserError(f"{name} is neither a folder nor one of {listed(downloads.NAMES, 20)}.")
    return Path(name).expanduser()
