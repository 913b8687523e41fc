"""The papers' data sets: downloaded once, and converted once into a cohort folder in the cache."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pandas as pd
import pooch
import requests
from filelock import FileLock

from survproto.data.ids import sample_type
from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.matrices import read_matrix
from survproto.storage import atomic

BENCHMARK = "https://acgt.cs.tau.ac.il/multi_omic_benchmark/data"
MLOMICS = (
    "https://huggingface.co/datasets/AIBIC/MLOmics/resolve/"
    "d7c2239504dcf817ee9f33a693f9617d614eef67/Main_Dataset/Clustering_datasets"
)
# The benchmark's cohorts, each with the sample types that it counts as primary tumours.
_BENCHMARK_COHORTS = {
    **dict.fromkeys(
        ["breast", "colon", "gbm", "kidney", "liver", "lung", "ovarian", "sarcoma"], (1,)
    ),
    **dict.fromkeys(["aml", "melanoma"], (1, 3, 6)),
}
NAMES = (*sorted(_BENCHMARK_COHORTS), "kirp", "luad")
# No checksum is known for the other archives; their own CRCs are checked as they are unpacked.
CHECKSUMS = {
    "breast.zip": "md5:4a04ad9c49db403d95347c907ae3f866",
    "gbm.zip": "md5:676039134f118857ed4211c9c7d851aa",
    "sarcoma.zip": "md5:caa80f17838be76ad658a1d9581f688f",
    "clinical.zip": "md5:bf06f12bdc4244f0f5c50a78f88a5589",
    "LUAD_mRNA.csv": "b54af4718726250ff2217dd1fff63d1d8c2f4a259078179875fe6476f4c9a738",
    "LUAD_miRNA.csv": "0de3a72e5de5072f643cf1c15dd16bcc5dd19cfad58305ac6e210ccee2b8209f",
    "LUAD_CNV.csv": "6cd515968c6adcd1455b6fdf95ecb233f8fb12e782950a5e8004471876c21a59",
    "LUAD_Methy.csv": "6390d5d678ab456f2cba08035d802c4684e006b08bf18be6b49fef2d6c68b5e0",
    "survival_LUAD.csv": "d512073eaaa70d272709622371f13d95f9dd3e5f5233c07a932cc709735c9552",
    "KIRP_mRNA.csv": "6868152e55b5936dc9091c1dc5195a7b99f7aaaf9b1b3783ccbfe244bf709de2",
    "KIRP_miRNA.csv": "2613808c56324940bad0b27256393ff09bc19dc72c2bdbd4d88ab1ea9363fc77",
    "KIRP_CNV.csv": "100fcfb1ff2d233473569728f638aef74b37ab57381d9ba40bf0046ecb82e224",
    "KIRP_Methy.csv": "4fbfbfa8f79c8adbca989423cf4d0d78eed27444c950f300a5ab11d6a7f80362",
    "survival_KIRP.csv": "d7abc9b28def50f76cabb4913ae2b510ac56b87e0dacdd9ac35ed989bcb4c71c",
}
RETRIES = 2
TIMEOUT = 60  # seconds without an answer


class _Origin(NamedTuple):
    url: str
    member: str | None = None


def fetch(name: str, views: Sequence[str], mirror: str | None = None) -> Path:
    """The cohort folder of a named data set, holding at least those of ``views`` that it has.

    Args:
        name: One of ``NAMES``.
        views: Only these are downloaded and converted.
        mirror: An address that replaces ``BENCHMARK`` and ``MLOMICS``.
    """
    cache = Path(os.environ.get("SURVPROTO_CACHE") or pooch.os_cache("survproto")).expanduser()
    origins = _origins(name, mirror)
    offered = [file.removesuffix(".parquet") for file in origins if file.endswith(".parquet")]
    if not set(views) & set(offered):
        raise UserError(f"{name} has the views {listed(offered)}, and none of {listed(views)}.")
    unwanted = {f"{view}.parquet" for view in offered if view not in views}
    try:
        for file, origin in origins.items():
            target = cache / name / file
            # A file that is there needs no lock, so a full cache may be read-only.
            if file in unwanted or target.exists():
                continue
            (cache / "downloads").mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "downloads" / ".lock"):
                if not target.exists():
                    download = _download(origin.url, cache / "downloads")
                    _convert(download, origin.member, target, _BENCHMARK_COHORTS.get(name))
    except OSError as error:
        raise UserError(
            f"Cannot write {name} to the cache {cache}: {error.strerror or error}. "
            "Set SURVPROTO_CACHE to a writable folder with free space."
        ) from error
    return cache / name


def _origins(name: str, mirror: str | None) -> dict[str, _Origin]:
    """Where each file of the cohort folder comes from."""
    if name in _BENCHMARK_COHORTS:
        base = (mirror or BENCHMARK).rstrip("/")
        members = {
            "survival.txt": "survival",
            "mrna.parquet": "exp",
            "mirna.parquet": "mirna",
            "methylation.parquet": "methy",
        }
        origins = {file: _Origin(f"{base}/{name}.zip", member) for file, member in members.items()}
        return origins | {"clinical.txt": _Origin(f"{base}/clinical.zip", name)}
    code = name.upper()
    base = f"{(mirror or MLOMICS).rstrip('/')}/{code}/Original"
    views = {"mrna": "mRNA", "mirna": "miRNA", "cnv": "CNV", "methylation": "Methy"}
    origins = {f"{view}.parquet": _Origin(f"{base}/{code}_{x}.csv") for view, x in views.items()}
    return {"survival.txt": _Origin(f"{base}/survival_{code}.csv")} | origins


def _download(url: str, folder: Path) -> Path:
    file = folder / PurePosixPath(url).name
    by_hand = f"Try again, or download it by other means and save it as {file}."
    try:
        registry, urls = {file.name: CHECKSUMS.get(file.name)}, {file.name: url}
        source = pooch.Pooch(folder, "", registry, urls, retry_if_failed=RETRIES)
        downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=TIMEOUT)
        source.fetch(file.name, downloader=downloader)
    except requests.RequestException as error:
        reason = error if isinstance(error, requests.HTTPError) else type(error).__name__
        raise UserError(f"Could not download {url} ({reason}). {by_hand}") from error
    except ValueError as error:
        raise UserError(
            f"{url} does not have the checksum {CHECKSUMS.get(file.name)}, so it was discarded. "
            f"{by_hand}"
        ) from error
    return file


def _convert(
    download: Path, member: str | None, target: Path, sample_types: tuple[int, ...] | None
) -> None:
    with tempfile.TemporaryDirectory(dir=download.parent) as folder, atomic(target) as scratch:
        source = _unpack(download, member, Path(folder)) if member else download
        if target.suffix != ".parquet":
            shutil.copyfile(source, scratch)
            return
        matrix = read_matrix(source)
        frame = pd.DataFrame(matrix.values, matrix.labels.iloc[:, 0].tolist(), matrix.columns)
        wanted = [not sample_types or sample_type(id) in (0, *sample_types) for id in frame]
        frame.loc[:, wanted & ~frame.columns.duplicated()].to_parquet(scratch)


def _unpack(download: Path, member: str, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(download) as archive:
            found = {
                PurePosixPath(i.filename).name: i for i in archive.infolist() if not i.is_dir()
            }
            if member not in found:
                raise zipfile.BadZipFile(f"it holds no file {member!r}")
            limits.check_unpacked(download, found[member].file_size)
            return Path(archive.extract(found[member], folder))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        download.unlink()
        raise UserError(f"{download} was damaged ({error}) and is removed. Try again.") from error
