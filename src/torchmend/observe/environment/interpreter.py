"""Describes an interpreter from its files, without starting it."""

import json
import os
import re
from dataclasses import replace

from torchmend.model.environment import Headers, Interpreter, InterpreterKind, Platform
from torchmend.model.versions import numbers, series
from torchmend.observe.binaries import elf, pe
from torchmend.observe.environment.locate import Located
from torchmend.system.files import FileView
from torchmend.system.host import host_path, host_platform

# -I -S keeps out site-packages and every .pth file.
_WHERE_ARE_YOU = "import sys, json; print(json.dumps([sys.executable, sys.base_prefix]))"
_ASK_TIMEOUT_S = 10


def platform_of(executable: str) -> Platform:
    if executable.lower().endswith((".exe", ".bat")):
        return "windows"
    return "linux" if host_platform() == "windows" else host_platform()


def describe_interpreter(located: Located, view: FileView) -> Interpreter:
    """Everything but the search path."""
    platform = platform_of(located.executable)
    # An alias of python.org's install manager names its Python in a file beside it.
    aliased = view.read_text(f"{located.executable}.__target__") if platform == "windows" else None
    found = _from_files((aliased or located.executable).strip(), platform, view)
    if found is None and platform == host_platform():
        found = _behind_launcher(located.executable, platform, view)
    if found is None:
        return Interpreter(located.executable, problem="no Python installation lies behind it")
    return replace(found, application=located.application or found.application)


def venv_settings(prefix: str, view: FileView) -> dict[str, str] | None:
    text = view.read_text(os.path.join(prefix, "pyvenv.cfg"))
    if text is None:
        return None
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _from_files(executable: str, platform: Platform, view: FileView) -> Interpreter | None:
    folder = os.path.dirname(executable)
    for prefix in (os.path.dirname(folder), folder):
        if (settings := venv_settings(prefix, view)) is not None:
            return _venv(executable, prefix, settings, platform, view)
    return _installation(executable, platform, view)


def _behind_launcher(executable: str, platform: Platform, view: FileView) -> Interpreter | None:
    """Only pyenv's shims, py.exe and the Store's aliases know which Python they start."""
    from torchmend.system.processes import run_bounded

    answer = run_bounded([executable, "-I", "-S", "-c", _WHERE_ARE_YOU], _ASK_TIMEOUT_S)
    try:
        real, base_prefix = map(str, json.loads(answer.output.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        return None
    if found := _from_files(real, platform, view):
        return found
    found = _installation(os.path.join(base_prefix, "python.exe"), platform, view)
    return replace(found, executable=real) if found else None


def _installation(executable: str, platform: Platform, view: FileView) -> Interpreter | None:
    read = _windows_installation if platform == "windows" else _posix_installation
    found = read(executable, view)
    if found is None or found.prefix is None:
        return None
    host = _blender_around(found.prefix, view)
    managed = bool(found.stdlib and view.find(found.stdlib, "EXTERNALLY-MANAGED"))
    return replace(
        found,
        kind="blender" if host else _kind(found.prefix, view),
        base_prefix=found.prefix,
        externally_managed=managed,
        application="Blender" if host else None,
        host_program=host,
    )


def _windows_installation(executable: str, view: FileView) -> Interpreter | None:
    folder, name = os.path.split(executable)
    threading = "t" if re.search(r"\dt\.exe", name.lower()) else ""
    dlls = (re.fullmatch(rf"python3(\d+){threading}\.dll", e.lower()) for e in view.entries(folder))
    minor = max((int(dll[1]) for dll in dlls if dll), default=None)
    if minor is None:
        return None
    dll = view.find(folder, f"python3{minor}{threading}.dll") or ""
    # CPython packs its micro version into the third field: 3.12.2 is 3.12.2150.1013.
    stamp = numbers(pe.file_version(view.real_path(dll)))
    micro = f".{stamp[2] // 1000}" if stamp[:2] == (3, minor) and len(stamp) > 2 else ""
    prefix = os.path.dirname(folder) if os.path.basename(folder) == "bin" else folder
    libs = view.find(prefix, "libs") or os.path.join(prefix, "libs")
    names = (entry.lower() for entry in view.entries(libs))
    return Interpreter(
        executable=executable,
        version=f"3.{minor}{micro}",
        architecture=pe.machine_type(view.real_path(dll)),
        free_threaded=bool(threading),
        prefix=prefix,
        base_executable=executable,
        stdlib=view.find(prefix, "Lib"),
        headers=replace(
            _headers(view.find(prefix, "include") or os.path.join(prefix, "include"), view),
            libs_dir=libs,
            import_libraries=tuple(n for n in names if re.fullmatch(r"python\w+\.lib", n)),
        ),
    )


def _posix_installation(executable: str, view: FileView) -> Interpreter | None:
    real = os.path.realpath(executable)
    prefix = os.path.dirname(os.path.dirname(real))
    named = re.fullmatch(r"python3\.\d+t?", os.path.basename(real))
    stdlibs = [
        os.path.join(prefix, lib, name)
        for lib in ("lib", "lib64")
        for name in view.entries(os.path.join(prefix, lib))
        if (name == named[0] if named else re.fullmatch(r"python3\.\d+t?", name))
        if view.is_file(os.path.join(prefix, lib, name, "os.py"))
    ]
    if not stdlibs or view.read_bytes(real, 2) in (None, b"#!"):
        return None
    stdlib = max(stdlibs, key=lambda path: numbers(path.rpartition("python")[2]))
    name = os.path.basename(stdlib)
    version = name.removeprefix("python").removesuffix("t")
    headers = _headers(os.path.join(prefix, "include", name), view)
    return Interpreter(
        executable=executable,
        version=headers.version if series(headers.version) == version else version,
        architecture=elf.machine_type(real),
        free_threaded=name.endswith("t"),
        prefix=prefix,
        base_executable=real,
        stdlib=stdlib,
        headers=headers,
    )


def _headers(include: str, view: FileView) -> Headers:
    patchlevel = view.read_text(os.path.join(include, "patchlevel.h")) or ""
    version = re.search(r'#\s*define\s+PY_VERSION\s+"(\d+\.\d+\.\d+)', patchlevel)
    return Headers(include, bool(view.find(include, "Python.h")), version[1] if version else None)


def _kind(prefix: str, view: FileView) -> InterpreterKind:
    if any(name.lower().endswith("._pth") for name in view.entries(prefix)):
        return "embedded"
    if view.find(prefix, "conda-meta"):
        return "conda"
    return "store" if "windowsapps" in prefix.lower() else "system"


def _blender_around(prefix: str, view: FileView) -> str | None:
    version_folder, name = os.path.split(prefix)
    if name != "python" or not numbers(os.path.basename(version_folder)):
        return None
    root = os.path.dirname(version_folder)
    return view.find(root, "blender.exe") or view.find(root, "blender")


def _venv(
    executable: str, prefix: str, settings: dict[str, str], platform: Platform, view: FileView
) -> Interpreter:
    made_for = numbers(settings.get("version_info") or settings.get("version"))[:3]
    stated = ".".join(map(str, made_for)) or None
    base_executable = _base_executable(executable, settings, platform, view)
    base = _installation(base_executable, platform, view) if base_executable else None
    native = platform == host_platform()
    problem = None
    if native and not os.path.lexists(executable):
        problem = f"{executable} is missing"
    elif native and (not base_executable or not os.path.lexists(base_executable)):
        problem = f"the Python that it was made from is gone from {settings.get('home', '?')}"
    elif base and stated and series(base.version) != series(stated):
        problem = f"it was made for Python {series(stated)}, but now starts {series(base.version)}"
    found = base or Interpreter()
    more_exact = len(numbers(found.version)) >= len(made_for) and not problem
    return replace(
        found,
        executable=executable,
        version=found.version if more_exact else stated,
        kind="venv",
        prefix=prefix,
        externally_managed=False,
        made_by_uv="uv" in settings,
        application=None,
        host_program=None,
        problem=problem,
    )


def _base_executable(
    executable: str, settings: dict[str, str], platform: Platform, view: FileView
) -> str | None:
    if platform != "windows" and os.path.islink(executable):
        return os.path.realpath(executable)
    home = host_path(settings.get("home", ""))
    if not home:
        return None
    if platform == "windows":
        if "windowsapps" in home.lower() and not view.find(home, "Lib"):
            # The Store's alias folder: the installation itself is known only to Windows.
            return os.path.join(home, "python.exe")
        stated = re.split(r"[\\/]", settings.get("executable", ""))[-1]
        return (view.find(home, stated) if stated else None) or view.find(home, "python.exe")
    versioned = f"python{series(settings.get('version_info') or settings.get('version'))}"
    return view.find(home, versioned) or view.find(home, "python3") or view.find(home, "python")
