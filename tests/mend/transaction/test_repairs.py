import base64
import hashlib
import io
import json
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.mend.transaction.patient import make_wheel, write
from tests.observe.binaries.samples import pe
from torchmend.index.settings import Settings
from torchmend.mend.repairs import plan_repair
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.machine import Machine, RuntimeLibrary
from torchmend.observe.binaries.pe import file_version
from torchmend.observe.environment.launcher import is_active

RUNTIME = ("msvcp140.dll", "vcruntime140.dll", "vcruntime140_1.dll")
OLD, NEW = "14.29.30139.0", "14.44.35211.0"


def mend(patient, name, settings=None, snapshot=None):
    """The repair is planned for Windows whatever the host is; its files are only files."""
    repair = plan_repair(snapshot or patient.described("windows"), name)
    with open_transaction(patient.snapshot, repair.summary) as transaction:
        transaction.may_change_base = repair.shared_base is not None
        repair.stage(transaction, settings or Settings())
        transaction.commit()
    return repair


def put_runtime(folder, version, **options):
    for name in RUNTIME:
        write(folder / name, pe(version=version, **options))


@pytest.fixture
def system32(tmp_path, monkeypatch):
    monkeypatch.setattr("torchmend.mend.repairs.vc_runtime.system32", lambda: str(tmp_path / "s"))
    return tmp_path / "s"


def test_the_runtime_comes_from_system32_if_that_is_new_enough(patient, system32):
    put_runtime(patient.base, OLD)
    newer_still = write(patient.base / "vcruntime140_1.dll", pe(version="14.50.1.0"))
    put_runtime(system32, NEW)
    write(system32 / "concrt140.dll", pe(version=NEW))
    before = patient.everything()
    assert mend(patient, "vc-runtime").shared_base == str(patient.base)
    assert file_version(str(patient.base / "msvcp140.dll")) == NEW
    assert file_version(str(newer_still)) == "14.50.1.0"
    assert not (patient.base / "concrt140.dll").exists()
    patient.undo()
    assert patient.everything() == before


@pytest.mark.parametrize("unusable", [{"version": OLD}, {"version": NEW, "machine": 0xAA64}])
def test_else_it_comes_from_the_wheel(patient, system32, tmp_path, unusable):
    put_runtime(system32, **unusable)
    files = {f"msvc_runtime-14.44.data/data/Scripts/{name}": pe(version=NEW) for name in RUNTIME}
    make_wheel(tmp_path, "msvc-runtime", "14.44", files)
    mend(patient, "vc-runtime", Settings(no_index=True, find_links=(str(tmp_path),)))
    assert {file_version(str(patient.base / name)) for name in RUNTIME} == {NEW}
    assert patient.packages() == []


def test_without_a_source_the_user_gets_the_steps(patient, system32):
    with pytest.raises(TorchmendError, match=r"vc_redist\.x64\.exe as administrator"):
        mend(patient, "vc-runtime", Settings(no_index=True))


def test_what_is_not_ours_to_repair_is_explained(patient):
    windows = patient.described("windows")
    host = Machine(vc_runtimes=(RuntimeLibrary("blender.crt/msvcp140.dll", "14.29", "host"),))
    assert (
        "Update that application"
        in plan_repair(replace(windows, machine=host), "vc-runtime").obstacle
    )
    assert "python3.12-dev" in plan_repair(patient.described("linux"), "python-headers").obstacle
    (patient.base / "conda-meta").mkdir()
    for name in ("vc-runtime", "python-headers"):
        with pytest.raises(TorchmendError, match="conda install"):
            mend(patient, name)


def development_files(version):
    return {
        "include/Python.h": f"// {version}",
        "include/pyconfig.h": "",
        "include/patchlevel.h": f'#define PY_VERSION "{version}"',
        "include/cpython/object.h": "",
        "include/greenlet/greenlet.h": "",
        "libs/python3.lib": "",
        f"libs/python{''.join(version.split('.')[:2])}.lib": "",
        "python.exe": pe(),
    }


class Feed(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.pages.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def nuget(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Feed)
    url, server.pages = f"http://127.0.0.1:{server.server_port}", {}
    monkeypatch.setenv("TORCHMEND_NUGET_URL", url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("torchmend.mend.repairs.python_headers._other_pythons", tuple)

    def publish(version, extra=None, hashed=None):
        files = {f"tools/{path}": data for path, data in development_files(version).items()}
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for path, data in (files | (extra or {})).items():
                archive.writestr(path, data)
        digest = base64.b64encode(hashlib.sha512(hashed or stream.getvalue()).digest()).decode()
        documents = {
            "/v3-flatcontainer/python/index.json": {"versions": ["3.12.0-rc1", "3.12.2", version]},
            f"/v3/registration5-semver1/python/{version}.json": {"catalogEntry": f"{url}/entry"},
            "/entry": {"packageHash": digest, "packageHashAlgorithm": "SHA512"},
        }
        server.pages = {path: json.dumps(data).encode() for path, data in documents.items()}
        server.pages[f"/v3-flatcontainer/python/{version}/python.{version}.nupkg"] = (
            stream.getvalue()
        )
        return server.pages

    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield publish
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("published", ["3.12.4", "3.12.10"])
def test_headers_come_from_nuget(patient, nuget, published):
    nuget(published)
    before = patient.state()
    mend(patient, "python-headers")
    added = {path for path, (_, content) in patient.state().items() if content} - before.keys()
    wanted = development_files(published).keys() - {"python.exe", "include/greenlet/greenlet.h"}
    assert added == {f"/base/{path}" for path in wanted}
    assert (patient.base / "include/Python.h").read_text() == f"// {published}"


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ({"hashed": b"another file"}, "does not have the hash"),
        ({"extra": {"tools/include/../../../escape.h": ""}}, "not safe to write"),
        (
            {"version": "3.12.4", "pages": {"/entry": b"<html>Sign in"}},
            "does not answer as a NuGet",
        ),
        (
            {"pages": {"/v3-flatcontainer/python/index.json": b'{"versions": ["3.9.1"]}'}},
            "no package",
        ),
    ],
)
def test_a_bad_nuget_package_changes_nothing(patient, nuget, fault, why):
    nuget("3.12.4", fault.get("extra"), fault.get("hashed")).update(fault.get("pages", {}))
    before = patient.everything()
    with pytest.raises(TorchmendError, match=rf"(?s){why}.*copy the include and libs"):
        mend(patient, "python-headers")
    assert patient.everything() == before


def test_headers_come_from_a_local_python_of_the_same_minor_version(patient, tmp_path, monkeypatch):
    for version in ("3.11.9", "3.12.9"):
        for path, data in development_files(version).items():
            write(tmp_path / "Programs/Python" / f"Python{version}" / path, data)
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("sys.base_prefix", str(tmp_path))
    for path, data in development_files("3.10.0").items():
        write(patient.base / path, data)
    assert "Python3.12.9" in mend(patient, "python-headers").notes[0]
    assert (patient.base / "include/Python.h").read_text() == "// 3.12.9"
    assert (patient.base / "libs/python312.lib").exists()


def test_the_launcher_is_switched_on_and_off(patient):
    def with_triton(version):
        return replace(patient.snapshot, distributions=(Distribution("triton", version),))

    assert "Install a C compiler" in plan_repair(with_triton("2.0.0"), "no-compiler").obstacle
    before = patient.everything()
    mend(patient, "no-compiler", snapshot=with_triton("3.2.0"))
    assert is_active([patient.site])
    patient.undo()
    assert patient.everything() == before
