"""Machines made of files: compilers, toolkits and Visual Studio as the searches see them."""

import json
import os
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from tests.builders import FakeEnv, write
from torchmend.diagnose import causes
from torchmend.model.finding import Finding
from torchmend.model.machine import Machine
from torchmend.observe.collect import collect, open_site
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.environment.locate import locate
from torchmend.observe.environment.machine import with_stated_facts

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files and programs")


def program(path, text="#!/bin/sh\n"):
    write(path, text).chmod(0o755)
    return path


def real_venv(folder):
    """A Python that runs, with nothing installed. Returns it and its site-packages."""
    venv.create(folder, symlinks=sys.platform != "win32")
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    return python, next(folder.rglob("site-packages"))


TOOLCHAIN_CAUSES = {
    "c-compiler-missing",
    "cc-misconfigured",
    "windows-sdk-missing",
    "cxx-compiler-missing",
    "cuda-toolkit-missing",
    "cuda-toolkit-mismatch",
    "compiler-cuda-mismatch",
    "cache-unwritable",
    "path-too-long",
    "path-non-ascii",
}


class Computer:
    """An environment with torch 2.6 for CUDA 12.4, on a machine that has nothing else yet."""

    def __init__(self, root, platform, cuda="12.4"):
        self.root, self.platform = Path(root), platform
        self.env = FakeEnv(root, platform)
        self.env.add_torch("2.6.0+" + (f"cu{cuda.replace('.', '')}" if cuda else "cpu"), cuda)
        self.exe = ".exe" if platform == "windows" else ""
        folders = {"PATH": "bin", "HOME": "home", "USERPROFILE": "home", "TMPDIR": "temp"}
        folders |= {"PROGRAMFILES": "Program Files", "PROGRAMDATA": "ProgramData"}
        self.environ = {name: str(self.root / folder) for name, folder in folders.items()}
        for folder in self.environ.values():
            os.makedirs(folder, exist_ok=True)

    def add_triton(self, tcc=True, reads_prompt=True, cache_source="uuid.uuid4()"):
        name = "triton-windows" if self.platform == "windows" else "triton"
        files = {
            "triton/__init__.py": "",
            "triton/runtime/build.py": "find(env_only=True)" if reads_prompt else "pass",
            "triton/runtime/cache.py": cache_source,
        }
        if tcc and self.platform == "windows":
            files["triton/runtime/tcc/tcc.exe"] = "MZ"
            files["triton/backends/nvidia/lib/x64/cuda.lib"] = "bundled"
        self.env.add(name, "3.2.0", files)

    def add_program(self, name):
        return program(self.root / "bin" / f"{name}{self.exe}")

    def add_gcc(self, major, default=True):
        for name in ("gcc", "g++"):
            real = self.add_program(f"{name}-{major}")
            if default:
                real.with_name(name).symlink_to(real)

    def add_msvc(self, version="14.38.33130"):
        """Outside Program Files, so that only the installer's record leads to it."""
        studio = self.root / "D" / "VS"
        record = self.root / "ProgramData/Microsoft/VisualStudio/Packages/_Instances/1/state.json"
        write(record, json.dumps({"installationPath": str(studio)}))
        toolset = studio / "VC/Tools/MSVC" / version
        for name in ("bin/Hostx64/x64/cl.exe", "include/vcruntime.h", "lib/x64/vcruntime.lib"):
            write(toolset / name)
        return toolset

    def add_sdk(self, version="10.0.22621.0", whole=True):
        kits = self.root / "Program Files/Windows Kits/10"
        names = ["Include/{}/ucrt/stdlib.h", "Include/{}/um/Windows.h"]
        names += ["Lib/{}/ucrt/x64/ucrt.lib", "Lib/{}/um/x64/kernel32.Lib"] if whole else []
        for name in names:
            write(kits / name.format(version))

    def open_prompt(self, toolset):
        self.environ |= {"VCINSTALLDIR": str(toolset.parents[2]), "VCToolsVersion": toolset.name}

    def add_toolkit(self, version, variable="CUDA_HOME", gcc=13, msvc=1950):
        root = self.root / f"cuda-{version}"
        major, minor = map(int, version.split("."))
        program(root / "bin" / f"nvcc{self.exe}")
        write(root / "include/cuda_runtime.h")
        number = major * 1000 + minor * 10
        write(root / "include/cuda_runtime_api.h", f"#define CUDART_VERSION  {number}\n")
        limits = f"#if __GNUC__ > {gcc}\n#if _MSC_VER < 1910 || _MSC_VER >= {msvc}\n"
        write(root / "include/crt/host_config.h", limits)
        self.environ[variable] = str(root)
        return root

    def site(self):
        return replace(open_site(locate(self.env.python)), foreign=False)

    def snapshot(self, gpu=None):
        machine = with_stated_facts(Machine(gpus=()), gpu, None)
        taken = collect(locate(self.env.python), machine=machine)
        found = collect_toolchain(self.site(), self.environ)
        return replace(taken, foreign=False, toolchain=found, machine=machine)

    def findings(self, **changes):
        examined = replace(self.snapshot(), **changes)
        found = (result for rule in causes.rules() for result in rule(examined))
        own = [f for f in found if isinstance(f, Finding) and f.code in TOOLCHAIN_CAUSES]
        return sorted(own, key=lambda finding: causes.cause(finding.code).rank)

    def faults(self, **changes):
        return [(f.code, f.severity) for f in self.findings(**changes) if f.severity != "note"]
