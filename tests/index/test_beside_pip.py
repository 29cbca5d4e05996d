"""`pip download` and `torchmend install` under the same settings, against loopback servers.

Where pip succeeds so do we; where it fails we name the cause.
"""

import os
import ssl
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trustme

from tests.index.server import Server, dead_address, running
from tests.mend.shop import shop  # noqa: F401
from torchmend.index.settings import load_settings

# ruff: noqa: F811
LOGIN_PAGE = b'<html><form action="/login"><input type="password"></form></html>'
HTML = {"Content-Type": "text/html"}


class Network:
    """The shop's index sells `app`; the methods change how it is reached."""

    def __init__(self, shop, folder, monkeypatch, cleanup):
        self.shop, self.server, self.folder = shop, shop.server, folder
        self.set, self.unset, self._cleanup = monkeypatch.setenv, monkeypatch.delenv, cleanup
        self.wheel = shop.sells("app", "1")
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
            self.unset(name, raising=False)
        self.set("PIP_RETRIES", "0")

    def another(self, tls=None):
        return self._cleanup.enter_context(running(Server(tls)))

    def dead(self):
        return self._cleanup.enter_context(dead_address())

    def file(self, name, data):
        (self.folder / name).write_bytes(data)
        return str(self.folder / name)

    def over_tls(self, client=False):
        """Gives the file of the authority that signed the index's certificate."""
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        if client:
            authority.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
            pair = authority.issue_cert("ann.invalid").private_key_and_cert_chain_pem
            self.set("PIP_CLIENT_CERT", self.file("client.pem", pair.bytes()))
        self.server = self.another(context)
        self.server.publish(self.wheel)
        self.set("PIP_INDEX_URL", f"{self.server.url}/simple")
        return self.file("authority.pem", authority.cert_pem.bytes())

    def behind(self, variable):
        self.server.proxy_for = self.dead()
        self.set("PIP_INDEX_URL", f"{self.server.proxy_for}/simple")
        self.set(variable, self.server.url)

    def locked(self, given=""):
        self.server.login = "ann:s3cret"
        self.set("PIP_INDEX_URL", self.server.url.replace("//", f"//{given}") + "/simple")

    def pip_succeeds(self, *names):
        command = [sys.executable, "-m", "pip", "download", "--disable-pip-version-check"]
        command += ["--no-input", "--dest", self.folder / "pips", *(names or ["app"])]
        return subprocess.run(command, capture_output=True).returncode == 0

    def install(self, *arguments):
        return self.shop.run("install", "--yes", "--no-verify", *(arguments or ["app"]))


@pytest.fixture
def network(shop, tmp_path, monkeypatch):
    with ExitStack() as cleanup:
        yield Network(shop, tmp_path, monkeypatch, cleanup)


def cert_beside_the_systems_store(network):
    network.set("SSL_CERT_FILE", network.over_tls())
    network.set("PIP_CERT", network.file("other.pem", trustme.CA().cert_pem.bytes()))


def curl_ca_bundle(network):
    network.set("CURL_CA_BUNDLE", network.over_tls())


def client_certificate(network):
    network.set("PIP_CERT", network.over_tls(client=True))


def trusted_host(network):
    network.over_tls()
    network.set("PIP_TRUSTED_HOST", "127.0.0.1")


def all_proxy(network):
    network.behind("ALL_PROXY")


def pips_proxy(network):
    network.behind("PIP_PROXY")


def no_proxy(network):
    network.set("HTTP_PROXY", network.dead())
    network.set("NO_PROXY", "127.0.0.1")


def login_in_the_address(network):
    network.locked("ann:s3cret@")


def netrc(network):
    network.locked()
    network.set("NETRC", network.file("netrc", b"machine 127.0.0.1 login ann password s3cret"))


def keyring_program(network):
    if sys.platform == "win32":
        pytest.skip("the stand-in for keyring is a shell script")
    network.locked("ann@")
    answer = """case "$*" in *json*) echo '{"username": "ann", "password": "s3cret"}';; *) echo s3cret;; esac"""  # noqa: E501
    os.chmod(network.file("keyring", f"#!/bin/sh\n{answer}".encode()), 0o755)
    network.set("PATH", f"{network.folder}{os.pathsep}{os.environ['PATH']}")
    network.set("PIP_KEYRING_PROVIDER", "subprocess")


def moved_index_without_ranges_or_hashes(network):
    mirror = network.another()
    mirror.publish(network.wheel, sha256="")
    mirror.ranges = False
    network.server.pages["/simple/app/"] = 301, {"Location": f"{mirror.url}/simple/app/"}, b""


def busy_once(network):
    network.set("PIP_RETRIES", "1")
    network.server.pages["/simple/app/"] = [(503, {}, b""), network.server.pages["/simple/app/"]]


def pytorchs_index_as_an_extra_one(network):
    extra = network.another()
    extra.put("/cu128/", b'<a href="torch/">torch</a>', HTML)
    extra.pages["/cu128/app/"] = 403, {}, b"<Error><Code>AccessDenied</Code></Error>"
    network.set("PIP_EXTRA_INDEX_URL", f"{extra.url}/cu128")


def index_in_a_folder(network):
    (network.folder / "simple/app").mkdir(parents=True)
    network.file(
        "simple/app/index.html", f'<a href="../../stock/{network.wheel.name}">a</a>'.encode()
    )
    network.set("PIP_INDEX_URL", (network.folder / "simple").as_uri())


def dead_index_beside_a_folder_of_wheels(network):
    network.set("PIP_INDEX_URL", network.dead())
    network.set("PIP_FIND_LINKS", str(network.shop.stock))


def constraints_on_a_server(network):
    network.shop.sells("app", "2")
    network.set("PIP_CONSTRAINT", network.server.put("/constraints.txt", b"app<2"))


@pytest.mark.parametrize(
    "arrange",
    [
        cert_beside_the_systems_store,
        curl_ca_bundle,
        client_certificate,
        trusted_host,
        all_proxy,
        pips_proxy,
        no_proxy,
        login_in_the_address,
        netrc,
        keyring_program,
        moved_index_without_ranges_or_hashes,
        busy_once,
        pytorchs_index_as_an_extra_one,
        index_in_a_folder,
        dead_index_beside_a_folder_of_wheels,
        constraints_on_a_server,
    ],
)
def test_where_pip_succeeds_so_do_we(network, arrange):
    arrange(network)
    status, output = network.install()
    assert (status, network.shop.versions()) == (0, {"app": "1"}), output
    assert network.pip_succeeds()


@pytest.mark.parametrize("status", [401, 403, 429, 500, 503, 200])
def test_an_index_that_refuses_is_named_with_its_status(network, status):
    network.server.pages["/simple/app/"] = status, HTML, LOGIN_PAGE
    code, output = network.install()
    assert (code, "no wheel" in output) == (1, False)
    assert f"{network.server.url}/simple/app/ answered {status}" in output
    assert not network.pip_succeeds()


@pytest.mark.parametrize(
    ("arrange", "cause"),
    [
        (lambda n: n.over_tls(), "its certificate is not trusted"),
        (lambda n: n.locked("ann:wr0ng@"), "answered 401"),
        (lambda n: n.set("PIP_INDEX_URL", n.dead()), "cannot be reached"),
        (lambda n: n.set("HTTP_PROXY", n.dead().replace("//", "//a:wr0ng@")), "the proxy fails"),
    ],
    ids=["certificate", "password", "no answer", "proxy"],
)
def test_where_pip_fails_we_name_the_cause(network, arrange, cause):
    arrange(network)
    status, output = network.install()
    assert (status, cause in output, "wr0ng" in output) == (1, True, False), output
    assert not network.pip_succeeds()


@pytest.mark.parametrize(
    "index", ["mirror/simple", "https://a:wr0ng@[bad/simple", "ftp://", "https://"]
)
def test_an_index_that_is_no_address_is_named(network, index):
    status, output = network.install("app", "--index-url", index)
    assert (status, "The package index failed" in output, "wr0ng" in output) == (1, True, False)


def test_an_index_without_https_is_used_only_if_trusted(network, monkeypatch):
    monkeypatch.setattr("torchmend.index.links._is_loopback", lambda url: False)
    assert "trusted-host = 127.0.0.1" in network.install()[1]
    assert network.server.requests == []
    network.set("PIP_TRUSTED_HOST", "127.0.0.1")
    assert network.install()[0] == 0


def test_a_dead_extra_index_is_named_and_a_package_from_another_needs_consent(network):
    network.shop.has("node", "1")
    network.shop.sells("node", "2", requires=["absent"])
    network.shop.sells("node", "1.5", requires=["app"])
    network.set("PIP_EXTRA_INDEX_URL", dead := network.dead())
    status, output = network.install("app")
    assert (status, "may be a stranger's. --allow-community" in output) == (1, True)
    status, output = network.install("absent")
    assert (status, dead in output, "no wheel of absent" in output) == (1, True, True)
    status, output = network.install("node>1")
    assert (status, network.shop.versions()) == (0, {"node": "1.5", "app": "1"})
    assert output.count(dead) == 1
    assert output.index("The change") < output.index(dead) < output.index("Done")
    assert network.pip_succeeds("node>1")
    network.shop.sells("other", "1")
    assert network.install("other", "--allow-community")[0] == 0


def test_pips_file_in_the_systems_code_page(network, monkeypatch):
    (network.folder / "轮子").symlink_to(network.shop.stock)
    text = f"[global]\n# 镜像\nno-index = true\nfind-links = {network.folder / '轮子'}\n"
    network.set("PIP_CONFIG_FILE", network.file("pip.ini", text.encode("gbk")))
    monkeypatch.setattr("locale.getpreferredencoding", lambda _=True: "gbk")
    assert network.install()[0] == 0


def test_uvs_file_in_a_parent_folder_and_its_login_variables(network, monkeypatch):
    network.locked()
    for name in ("PIP_INDEX_URL", "UV_NO_CONFIG"):
        network.unset(name)
    index = f'[[index]]\nname = "my-shop"\nurl = "{network.server.url}/simple"\ndefault = true'
    network.file("uv.toml", index.encode())
    network.set("UV_INDEX_MY_SHOP_USERNAME", "ann")
    network.set("UV_INDEX_MY_SHOP_PASSWORD", "s3cret")
    monkeypatch.chdir(network.shop.stock)
    assert load_settings().index_url.endswith(f"{network.server.server_port}/simple")
    assert network.install()[0] == 0


def test_cache_shows_and_clears_what_a_declined_run_downloaded(network):
    network.shop.sells(
        "peft", "1", {"peft/__init__.py": "from torch.version import x\n"}, ["torch"]
    )
    network.shop.has_torch()
    assert network.install("peft")[0] == 1
    [kept] = network.folder.glob("cache/downloads/*/peft-*.whl")
    assert str(kept.parents[1]) in network.shop.run("cache")[1]
    assert network.shop.run("cache", "--clear", "--only", "downloads", "--yes")[0] == 0
    assert not kept.exists()
