"""The ways in which the launcher gets into a Python, and the Tritons that it leaves alone."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import torchmend
from torchmend.injected import launcher
from torchmend.injected.launcher import bundle, interfaces
from torchmend.observe.environment.launcher import is_active

SOURCES = Path(torchmend.__file__).parents[1]
HOOKS = "import sys; print(sum(hasattr(f, 'is_torchmend_hook') for f in sys.meta_path))"
USE_TRITON = "import triton; print(type(triton.backends.driver.CudaUtils().module).__name__)"

DRIVER = """
def compile_module_from_src(src, name, library_dirs): return 0
def library_dirs(): return []
class CudaUtils:
    def __init__(self):
        CudaUtils.instance, self.load_binary = self, None
        self.module = compile_module_from_src("", "cuda_utils", library_dirs=library_dirs())
class CudaLauncher:
    def __call__(self): pass
class CudaDriver:
    def get_current_target(self): pass
"""
BACKENDS = """
from types import SimpleNamespace
from . import driver
backends = {"nvidia": SimpleNamespace(driver=driver.CudaDriver)}
"""
# Makes the small Triton above pass for the release.
ACCEPT = f"""
from {launcher.PACKAGE_NAME}.interfaces import INTERFACES, fingerprint
INTERFACES["3.6"] = INTERFACES["3.6"]._replace(fingerprint=fingerprint(""))
"""
ATTACH = f"from {launcher.PACKAGE_NAME} import hook; hook.attach()\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def python(code, *options, path=()):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))}
    command = [sys.executable, *options, "-c", code]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), done.stderr


def site_with_triton(folder, version="3.6.0", driver=DRIVER):
    files = {
        "triton/__init__.py": f"__version__ = {version!r}\nfrom . import backends",
        "triton/backends/__init__.py": BACKENDS,
        "triton/backends/driver.py": driver,
        "triton/backends/driver.c": "",
    }
    return write(folder, {**files, **bundle.startup_files()})


@pytest.mark.parametrize("version", ["3.2.0", "3.2.0.post21", "3.6", "3.7.1", "3.9.0"])
def test_supported_versions(version):
    assert launcher.supports(version)


@pytest.mark.parametrize("version", ["3.1.0", "3.20.0", "4.2.0", "3.6.0+git9844da95", "", "x"])
def test_unsupported_versions(version):
    assert not launcher.supports(version)


def test_the_fingerprint_follows_the_calls_and_not_the_layout():
    source = 'PyArg_ParseTuple(args, "Kii", &f); cuFuncSetAttribute(f, CU_A, 1);'
    same = source.replace(" ", "\r\n  ") + " // a remark"
    assert interfaces.fingerprint(same) == interfaces.fingerprint(source)
    for old, new in [("Kii", "Kiiii"), ("CU_A", "CU_B"), ("cuFuncSet", "cuKernelSet")]:
        assert interfaces.fingerprint(source.replace(old, new)) != interfaces.fingerprint(source)


def test_start_up_loads_only_the_hook(tmp_path):
    code = f"""
import site, sys
before = set(sys.modules)
site.addsitedir({str(site_with_triton(tmp_path))!r})
print(*sorted(name for name in set(sys.modules) - before if not name.startswith("encodings")))
"""
    assert python(code, "-S") == ([launcher.PACKAGE_NAME, f"{launcher.PACKAGE_NAME}.hook"], "")


@pytest.mark.parametrize("order", [ATTACH + ATTACH, "import triton\n" + ATTACH + ATTACH])
def test_a_known_triton_is_adapted_before_or_after_its_import(tmp_path, order):
    code = f"{ACCEPT}{order}{USE_TRITON}; print(type(triton.backends.__loader__).__name__)"
    assert python(code, path=[site_with_triton(tmp_path)]) == (
        ["UtilsModule", "SourceFileLoader"],
        "",
    )


def test_other_packages_can_still_compile_through_triton(tmp_path):
    code = (
        "import triton; print(triton.backends.driver.compile_module_from_src('', 'cuda_utils', 0))"
    )
    assert python(ACCEPT + ATTACH + code, path=[site_with_triton(tmp_path)]) == (["0"], "")


def test_the_hook_works_inside_another_packages_finder(tmp_path):
    wrap = """
import sys, types
sys.meta_path[0] = types.SimpleNamespace(find_spec=sys.meta_path[0].find_spec)
"""
    site = site_with_triton(tmp_path)
    assert python(ACCEPT + ATTACH + wrap + USE_TRITON, path=[site]) == (["UtilsModule"], "")


def test_a_system_without_ldconfig_is_served(tmp_path):
    driver = DRIVER.replace("return []", "raise FileNotFoundError('/sbin/ldconfig')")
    site = site_with_triton(tmp_path, driver=driver)
    assert python(ACCEPT + ATTACH + USE_TRITON, path=[site]) == (["UtilsModule"], "")


@pytest.mark.parametrize(
    ("version", "before", "reason"),
    [
        ("3.99.0", "", "this is Triton 3.99.0, and torchmend knows 3.2 to"),
        ("3.6.0", "", "calls the driver differently from the release 3.6.0"),
        ("3.6.0", f"{ACCEPT}import triton; triton.backends.driver.CudaUtils()\n", "in use before"),
    ],
)
def test_any_other_triton_keeps_its_own_path_and_the_user_is_told(
    tmp_path, version, before, reason
):
    site = site_with_triton(tmp_path, version)
    output, message = python(before + ATTACH + USE_TRITON, "-Werror", path=[site])
    assert output == ["int"]
    assert "Triton keeps its own launcher" in message
    assert reason in message


def test_children_get_one_hook_and_their_own_sitecustomize(tmp_path):
    theirs = write(tmp_path / "theirs", {"sitecustomize.py": "print('theirs'); mark = 'kept'"})
    env = {"PYTHONPATH": str(theirs)}
    for folder in ("outer", "outer", "inner ü"):  # as under nested runs
        env = bundle.child_environment(tmp_path / folder, env)
    code = f"{HOOKS}; import sitecustomize; print(sitecustomize.mark)"
    assert python(code, path=[env["PYTHONPATH"]]) == (["theirs", "1", "kept"], "")


def test_install_reaches_workers_from_a_zipapp_and_cleans_up(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.pyz", "w") as archive:
        archive.writestr("torchmend/__init__.py", "")
        for file in SOURCES.glob("torchmend/injected/**/*.py"):
            archive.write(file, file.relative_to(SOURCES))
    code = f"""
import os, subprocess, sys
from torchmend.injected import launcher
assert "app.pyz" in launcher.__file__
launcher.install(); launcher.install()
{HOOKS}
print(sys.path[1].encode().hex(), flush=True)
as_inductor_does = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
for env in (None, as_inductor_does):
    subprocess.run([sys.executable, "-c", {HOOKS!r}], env=env)
"""
    (here, folder, child, worker), errors = python(code, path=[tmp_path / "app.pyz"])
    assert (here, child, worker, errors) == ("1", "1", "1", "")
    assert not Path(bytes.fromhex(folder).decode()).exists()


def test_the_copy_stands_alone_in_the_syntax_of_python_3_9():
    for name, content in bundle.startup_files().items():
        tree = ast.parse(content, name, feature_version=(3, 9))
        for node in ast.walk(tree) if name.endswith(".py") else ():
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level == 1, name
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                module = getattr(node, "module", node.names[0].name)
                assert module.partition(".")[0] in sys.stdlib_module_names, name


def test_check_knows_when_the_hook_is_installed_and_what_it_serves(tmp_path):
    folders = [tmp_path / "absent", tmp_path]
    assert not is_active(folders)
    write(tmp_path, bundle.startup_files())
    assert is_active(folders)
    assert is_active(folders, "3.5.1.post22")
    assert not is_active(folders, "3.99.0")
    shutil.rmtree(tmp_path / launcher.PACKAGE_NAME)
    assert not is_active(folders)
