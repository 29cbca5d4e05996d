import hashlib
import os
from contextlib import suppress

import pytest

from torchmend.index.download import download
from torchmend.index.http import FetchError
from torchmend.index.settings import Settings

DATA = bytes(range(256)) * 2000
DIGEST = f"sha256:{hashlib.sha256(DATA).hexdigest()}"


def test_a_dropped_connection_is_resumed_with_progress(server, tmp_path):
    url, seen = server.put("/a.whl", DATA), []
    server.cut_after["/a.whl"] = 100_000
    path = download(url, tmp_path / "a.whl", digest=DIGEST, progress=lambda *now: seen.append(now))
    assert path.read_bytes() == DATA
    assert server.sent["/a.whl"] < 2 * len(DATA)
    assert seen[-1] == ("a.whl", len(DATA), len(DATA))


def test_a_server_that_keeps_dropping_and_cannot_resume_is_given_up(server, tmp_path):
    url = server.put("/a.whl", DATA)
    server.cut_after["/a.whl"], server.ranges = 1000, False
    with pytest.raises(FetchError, match="broke off"):
        download(url, tmp_path / "a.whl", digest=DIGEST)
    assert not (tmp_path / "a.whl").exists()


@pytest.mark.parametrize("kept", [DATA[:4000], DATA])
def test_a_later_run_continues_an_earlier_one(server, tmp_path, kept):
    (tmp_path / "a.whl.part").write_bytes(kept)
    path = download(server.put("/a.whl", DATA), tmp_path / "a.whl", digest=DIGEST)
    assert path.read_bytes() == DATA
    assert server.sent["/a.whl"] <= len(DATA) - len(kept) + 1


def test_a_spoilt_part_is_fetched_again(server, tmp_path):
    (tmp_path / "a.whl.part").write_bytes(DATA[1:4000])
    path = download(server.put("/a.whl", DATA), tmp_path / "a.whl", digest=DIGEST)
    assert path.read_bytes() == DATA


def interrupt(name, done, total):
    raise KeyboardInterrupt


@pytest.mark.parametrize("headers", [{"ETag": '"1"'}, {"Last-Modified": "Monday"}, {}])
def test_a_file_without_a_hash_is_resumed_and_reused(server, tmp_path, headers):
    url = server.put("/a.whl", DATA, headers)
    with pytest.raises(KeyboardInterrupt):
        download(url, tmp_path / "a.whl", progress=interrupt)
    kept = (tmp_path / "a.whl.part").stat().st_size
    for _ in range(2):
        assert download(url, tmp_path / "a.whl").read_bytes() == DATA
    ranges = [headers.get("Range") for _, headers in server.requests]
    assert ranges == [None, "bytes=0-0", f"bytes={kept}-", "bytes=0-0"]


@pytest.mark.parametrize("progress", [interrupt, None])
def test_a_file_without_a_hash_that_was_replaced_is_fetched_anew(server, tmp_path, progress):
    with suppress(KeyboardInterrupt):
        download(server.put("/a.whl", DATA, {"ETag": "1"}), tmp_path / "a.whl", progress=progress)
    url = server.put("/a.whl", DATA[::-1], {"ETag": "2"})
    assert download(url, tmp_path / "a.whl").read_bytes() == DATA[::-1]


def test_a_file_that_a_scanner_holds_is_renamed_later(server, tmp_path, monkeypatch):
    refusals, rename = [PermissionError()] * 2, os.rename

    def held(*paths):
        if refusals:
            raise refusals.pop()
        rename(*paths)

    monkeypatch.setattr("torchmend.system.disk._RETRY_DELAYS", (0, 0, 0))
    monkeypatch.setattr(os, "rename", held)
    assert download(server.put("/a.whl", DATA), tmp_path / "a.whl").read_bytes() == DATA
    assert not refusals


def test_a_whole_file_is_not_fetched_twice(server, tmp_path):
    for _ in range(2):
        download(server.put("/a.whl", DATA), tmp_path / "a.whl", digest=DIGEST)
    assert len(server.requests) == 1


def test_a_wrong_hash_leaves_no_file(server, tmp_path):
    with pytest.raises(FetchError, match="hash"):
        download(server.put("/a.whl", DATA[::-1]), tmp_path / "a.whl", digest=DIGEST)
    assert [path.suffix for path in tmp_path.iterdir()] in ([], [".lock"])


def test_a_busy_server_is_asked_again_but_a_missing_file_is_not(server, tmp_path):
    server.pages["/a.whl"] = [(503, {}, b""), (200, {}, DATA)]
    assert download(f"{server.url}/a.whl", tmp_path / "a.whl").read_bytes() == DATA
    with pytest.raises(FetchError, match="404"):
        download(f"{server.url}/b.whl", tmp_path / "b.whl")
    assert len(server.asked_for("b.whl")) == 1


def test_the_login_of_an_index_serves_its_files_and_is_never_shown(server, tmp_path):
    server.login, url = "ann:s3cret", server.put("/a.whl", DATA)
    settings = Settings(index_url=server.url.replace("//", "//ann:s3cret@") + "/simple")
    assert download(url, tmp_path / "a.whl", settings=settings).read_bytes() == DATA
    with pytest.raises(FetchError, match="401") as caught:
        download(url.replace("//", "//ann:wr0ng@"), tmp_path / "b.whl")
    assert "wr0ng" not in str(caught.value)


def test_the_proxy_setting_is_used(server, tmp_path):
    url = f"{server.url}/behind/a.whl"
    server.put(url, DATA)  # only a proxy is asked for the whole address
    assert download(url, tmp_path / "a.whl", settings=Settings(proxy=server.url)).exists()
