"""Each kind of publisher, served in the format of the real one."""

import json

import pytest

from tests.index.server import Server, running, wheel
from torchmend.index.http import FetchError
from torchmend.index.offers import offered_wheels
from torchmend.index.settings import Settings
from torchmend.knowledge.labels import BuildLabel, label_of
from torchmend.knowledge.publishers import Publisher, publishers

GITHUB, *_, CATALOGUE = publishers("sageattention", "windows")
FIRST = f"/repos/{GITHUB.location}/releases?per_page=30"


def offers(publisher, name="", variant=""):
    return offered_wheels(publisher, name, variant, Settings(retries=1))


def test_pytorchs_index_says_by_its_address_what_a_wheel_is_for(server, tmp_path):
    server.publish(wheel(tmp_path, "flash-attn-3", "3.0.0"), "whl/cu128")
    pytorch = publishers("flash-attn-3", "linux")[0]
    [found] = offers(pytorch, "flash-attn-3", "cu128")
    assert (label_of(found), found.digest[:7]) == (BuildLabel("2.9", True, "12.8"), "sha256:")
    server.pages["/whl/cu126/flash-attn-3/"] = 403, {}, b"<Code>AccessDenied</Code>"
    assert offers(pytorch, "flash-attn-3", "cu126") == []


def test_astrals_index_answers_in_json(server):
    name = "sageattention-2.2.0+cu.13.0.torch.2.11-cp313-cp313-manylinux_2_24_x86_64.whl"
    url = f"/artifacts/{'a' * 64}/{name.replace('+', '%2B')}"
    file = {"filename": name, "url": url, "hashes": {"sha256": "a" * 64}, "core-metadata": True}
    page = json.dumps({"meta": {"api-version": "1.1"}, "files": [file]}).encode()
    kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    server.put("/wheels.astral.sh/simple/cu130/sageattention/", page, kind)
    [found] = offers(publishers("sageattention", "linux")[0], "sageattention", "cu130")
    assert (label_of(found), found.url) == (BuildLabel("2.11", cuda="13.0"), server.url + url)
    assert (found.digest, found.community) == (f"sha256:{'a' * 64}", True)


def test_a_folder_lists_only_its_wheels(tmp_path):
    path = wheel(tmp_path, "a", "1")
    (tmp_path / "notes.whl").touch()
    assert [w.url for w in offers(Publisher("mine", "links", tmp_path.as_uri(), ()))] == [str(path)]


def test_a_catalogue_is_believed_only_where_the_name_is_silent(server):
    home = "https://files.invalid/ann/wheels"
    entries = [
        {
            "url": f"{home}/blob/main/natten-1+torch260cu126-py3-none-any.whl",
            "torch_version": ["2.10"] * 2,
        },
        {
            "url": f"{home}/resolve/main/a-1%2B0ccb-py3-none-any.whl?download=true",
            "torch_version": ["2.9.0", None],
            "cuda_version": ["13.0"] * 2,
        },
        {"url": f"{home}/resolve/main/b-1-py3-none-any.whl", "torch_version": None},
        {"url": "file:///c-1-py3-none-any.whl"},
    ]
    package = {
        "id": "x",
        "sources": [{"name": "Ann", "url": f"{home}/tree/main"}],
        "wheels": entries,
    }
    path = CATALOGUE.location.removeprefix("https:/")
    server.put(path, json.dumps({"packages": [package]}).encode())
    found = offers(CATALOGUE)
    labels = [BuildLabel("2.6.0", cuda="12.6"), BuildLabel("2.9.0", True, "13.0"), BuildLabel()]
    assert list(map(label_of, found)) == labels
    assert found[0].url.startswith(f"{server.url}/files.invalid/ann/wheels/resolve/main/natten")
    assert (found[0].source, found[0].digest) == (
        f"files.invalid/ann, listed in {CATALOGUE.name}",
        None,
    )


def test_every_page_of_releases_is_read(server, tmp_path):
    server.release(GITHUB.location, *([wheel(tmp_path, "sageattention", v)] for v in "321"))
    found = offers(GITHUB)
    assert [item.version for item in found] == ["3", "2", "1"]
    assert all(item.community and item.digest for item in found)


def test_the_token_follows_a_moved_repository_but_never_to_another_server(server, monkeypatch):
    monkeypatch.setenv("TORCHMEND_GITHUB_TOKEN", "t0ken")
    with running(Server()) as other:
        server.pages[FIRST] = 301, {"Location": "/repositories/1/releases"}, b""
        server.pages["/repositories/1/releases"] = 302, {"Location": other.put("/r", b"[]")}, b""
        assert offers(GITHUB) == []
    sent = [headers.get("Authorization") for _, headers in server.requests + other.requests]
    assert sent == ["Bearer t0ken", "Bearer t0ken", None]


def test_a_short_rate_limit_is_waited_out(server, tmp_path):
    server.release(GITHUB.location, [wheel(tmp_path, "sageattention", "2")])
    server.pages[FIRST] = [(429, {"Retry-After": "0"}, b""), server.pages[FIRST]]
    assert len(offers(GITHUB)) == 1


def test_a_spent_rate_limit_is_named(server):
    server.pages[FIRST] = 403, {"X-RateLimit-Remaining": "0"}, b"{}"
    with pytest.raises(FetchError, match="limit on requests"):
        offers(GITHUB)


@pytest.mark.parametrize("body", [b"<html>Log in to the hotel's network</html>", b'{"a": 1}'])
def test_an_answer_that_is_no_listing_is_an_error(server, body):
    server.put(FIRST, body)
    with pytest.raises(FetchError, match="unreadable"):
        offers(GITHUB)
