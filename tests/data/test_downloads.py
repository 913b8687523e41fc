"""Downloads from a loopback server that holds files in the real hosts' layouts."""

import errno
import hashlib
import io
import os
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from survproto.data.sources import downloads, load
from survproto.errors import UserError

MATRIX = '"TCGA.AA.0001.01" "TCGA.AA.0002.01" "TCGA.AA.0003.02"\n"g.1" 1 2 3\n"g.2" 4 5 6\n'
SURVIVAL = "PatientID\tSurvival\tDeath\n" + "".join(f"tcga.aa.000{i}\t{i}000\t1\n" for i in "123")
CLINICAL = (
    "sampleID\tgender\tclinical_stage\ttumor_residual_disease\tdays_to_death\n"
    "TCGA-AA-0001-11\tFEMALE\tNA\tNA\t1000\nTCGA-AA-0001-01\tFEMALE\tStage IIIC\t1-10 mm\t1000\n"
)


def archive(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        for name, text in members.items():
            file.writestr(name, text)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.server.cut else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("SURVPROTO_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests, server.cut = (
            f"http://127.0.0.1:{server.server_port}",
            [],
            False,
        )
        members = {"exp": MATRIX, "mirna": MATRIX, "methy": MATRIX, "survival": SURVIVAL}
        server.files = {
            "/ovarian.zip": archive(members),
            "/clinical.zip": archive({"clinical/ovarian": CLINICAL, "clinical/aml": ""}),
            "/KIRP/Original/KIRP_CNV.csv": b",TCGA.AA.0001.01,TCGA.AA.0002.01\ng,0.5,-1\n",
            "/KIRP/Original/survival_KIRP.csv": (
                b"sample_name,event_observed,survival_times\nTCGA.AA.0002.01,1,900\n"
            ),
        }
        known = {Path(p).name: hashlib.sha256(c).hexdigest() for p, c in server.files.items()}
        del known["ovarian.zip"]
        monkeypatch.setattr(downloads, "CHECKSUMS", known)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def cache():
    return Path(os.environ["SURVPROTO_CACHE"])


def cached(cache):
    return sorted(p.name for p in cache.rglob("*") if p.is_file() and p.name != ".lock")


def test_the_benchmark_is_downloaded_and_converted_once(server, cache, frame_of):
    cohort = load("ovarian", mirror=server.url, covariates="standard")
    assert frame_of(cohort)["g.2"].to_dict() == {"tcga.aa.0001": 4, "tcga.aa.0002": 5}
    assert cohort.covariates.iloc[0].to_dict() == {"sex": "female", "stage": 3}
    assert cohort.annotations["residual_disease"].iloc[0] == "1-10 mm"
    assert "days_to_death" not in cohort.annotations
    load("ovarian", mirror=server.url, views=["methylation"])
    for download in (cache / "downloads").iterdir():
        download.unlink()
    again = load("ovarian", mirror=server.url, covariates="standard")
    assert again.fingerprint() == cohort.fingerprint()
    assert server.requests == ["/ovarian.zip", "/clinical.zip"]


def test_mlomics_downloads_only_the_views_asked_for(server, frame_of):
    cohort = load("kirp", mirror=server.url, views=["cnv"])
    assert frame_of(cohort, "cnv").to_dict() == {"g": {"TCGA.AA.0002.01": -1}}


def test_a_cut_connection_leaves_nothing_and_can_be_retried(server, cache):
    server.cut = True
    with pytest.raises(UserError, match=f"Could not download {server.url}/ovarian.zip"):
        load("ovarian", mirror=server.url)
    assert cached(cache) == []
    assert server.requests == ["/ovarian.zip"] * 3
    server.cut = False
    assert len(load("ovarian", mirror=server.url)) == 2


def test_a_server_that_never_answers_is_given_up(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT", 0.05)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(UserError, match="Timeout"),
    ):
        load("ovarian", mirror=f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_wrong_checksum_leaves_nothing(server, cache):
    server.files["/KIRP/Original/survival_KIRP.csv"] += b"\n"
    with pytest.raises(UserError, match=r"survival_KIRP.csv does not have the checksum"):
        load("kirp", mirror=server.url, views=["cnv"])
    assert cached(cache) == []


def test_a_damaged_archive_without_a_checksum_is_not_kept(server, cache):
    server.files["/ovarian.zip"] = server.files["/ovarian.zip"].replace(b"2000", b"2001")
    with pytest.raises(UserError, match=r"ovarian.zip was damaged"):
        load("ovarian", mirror=server.url)
    assert cached(cache) == []


def test_a_file_can_be_put_where_the_message_says(server):
    content = server.files.pop("/ovarian.zip")
    with pytest.raises(UserError, match="404") as error:
        load("ovarian", mirror=server.url)
    Path(str(error.value).split("save it as ")[1].removesuffix(".")).write_bytes(content)
    assert len(load("ovarian", mirror=server.url)) == 2


def test_a_cache_that_cannot_be_written_serves_what_it_has(server, cache):
    load("ovarian", mirror=server.url)
    shutil.rmtree(cache / "downloads")
    (cache / "downloads").touch()  # Unlike permissions, a file in the way stops root too.
    assert len(load("ovarian", mirror=server.url)) == 2
    with pytest.raises(UserError, match="Set SURVPROTO_CACHE to a writable folder"):
        load("kirp", mirror=server.url, views=["cnv"])


def test_a_full_disk_leaves_no_half_converted_view(server, cache, monkeypatch):
    def fail(frame, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pd.DataFrame, "to_parquet", fail)
    with pytest.raises(UserError, match="No space left on device"):
        load("ovarian", mirror=server.url)
    assert cached(cache) == ["ovarian.zip", "survival.txt"]


def test_two_processes_share_one_download(server):
    code = (
        "from survproto.data import sources; sources.downloads.CHECKSUMS.clear(); "
        f"print(sources.load('ovarian', mirror={server.url!r}).fingerprint())"
    )
    runs = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in "12"]
    printed = {run.communicate()[0].decode().strip() for run in runs}
    assert printed == {load("ovarian", mirror=server.url).fingerprint()}
    assert server.requests == ["/ovarian.zip", "/clinical.zip"]
