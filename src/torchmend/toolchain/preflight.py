"""Finds everything that would stop a build, before it starts and all at once."""

from collections.abc import Iterable, Mapping

from packaging.requirements import InvalidRequirement, Requirement

from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.engine import diagnose
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.requirements import marker_environment
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Toolchain
from torchmend.model.versions import normalize_name, numbers, satisfies, series
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.compilers.search import program_folders
from torchmend.observe.site import Site
from torchmend.toolchain.build_setup import BuildSetup
from torchmend.toolchain.sources import SourceTree
from torchmend.toolchain.targets import choose_architectures, choose_jobs
from torchmend.toolchain.tools import choose_compiler, choose_toolkit

_SETUPTOOLS_WITH_WHEEL = (70, 1)  # older ones need the package `wheel` to write one


def preflight(
    source: SourceTree, site: Site, snapshot: Snapshot, environ: Mapping[str, str], jobs: int | None
) -> BuildSetup:
    build = BuildSetup(source, site, snapshot, environ)
    toolchain = collect_toolchain(site, environ)
    cuda = _check_torch(build)
    toolkit = choose_toolkit(build, toolchain, cuda) if cuda else None
    choose_compiler(build, toolchain, toolkit)
    # After the chosen tools, so that another nvcc in the environment does not hide them.
    own = program_folders(site.interpreter, site.platform, environ.get("PATH", ""))
    build.variables.add_folders("PATH", own)
    choose_jobs(build, choose_architectures(build, toolkit) if source.has_cuda else 1, jobs)
    _check_headers(build)
    _check_ninja(build, toolchain)
    _check_requirements(build)
    ordered = sorted(build.findings, key=lambda finding: finding.severity != "error")
    build.findings = [with_commands(finding, snapshot) for finding in ordered]
    return build


def _check_torch(build: BuildSetup) -> str | None:
    """Returns torch's CUDA release, if the build needs one."""
    torch = build.snapshot.torch
    if not torch:
        return None
    build.choices["torch"] = torch.version + (f", CUDA {torch.cuda}" if torch.cuda else "")
    errors = diagnose(build.snapshot).errors
    build.findings.extend(f for f in errors if any(b.module == "torch" for b in f.broken))
    if build.source.has_cuda and not torch.cuda:
        build.findings.append(
            Finding(
                "torch-cpu-build",
                "error",
                "A CUDA extension cannot be built with this torch",
                ("torch",),
                (f"torch {torch.version} is not a CUDA build",),
                fix=Fix("Install a CUDA build of torch", steps=("Run `torchmend fix`.",)),
            )
        )
    return torch.cuda if build.source.has_cuda else None


def _check_headers(build: BuildSetup) -> None:
    interpreter = build.snapshot.interpreter
    headers = interpreter.headers
    if not headers:
        return
    if not headers.has_python_h:
        lack = f"{headers.include_dir} has no Python.h"
    elif headers.version and series(headers.version) != series(interpreter.version):
        lack = f"{headers.include_dir} holds the headers of Python {headers.version}"
    elif build.snapshot.platform == "windows" and not headers.import_libraries:
        lack = f"{headers.libs_dir} has no python3*.lib"
    else:
        return
    step = f"Install Python's development files: python{series(interpreter.version)}-dev on Debian."
    if build.snapshot.platform == "windows":
        step = "Run `torchmend fix`, or copy `include` and `libs` from a Python of this version."
    title, fix = "This Python lacks its C headers", Fix("Add Python's headers", steps=(step,))
    build.findings.append(Finding("python-headers-missing", "error", title, (), (lack,), fix=fix))


def _check_ninja(build: BuildSetup, toolchain: Toolchain) -> None:
    if toolchain.ninja or "ninja" in build.snapshot.installed:
        build.choices["ninja"] = toolchain.ninja or "installed"
        return
    build.findings.append(
        Finding(
            "build-advice",
            "warning",
            "ninja is not installed, so the files will compile one at a time",
            ("ninja",),
            ("PATH has no ninja, so torch falls back to setuptools' own compiler calls",),
            fix=Fix("Install ninja", (Goal("install", "ninja"),)),
        )
    )


def _check_requirements(build: BuildSetup) -> None:
    """An isolated build would lack the installed torch, so the build's needs must be met here."""
    snapshot = build.snapshot
    build.choices["Isolation"] = "off, so that the build sees the installed torch"
    needed = ["torch", *build.source.requires]
    if () < numbers(snapshot.version_of("setuptools")) < _SETUPTOOLS_WITH_WHEEL:
        needed.append("wheel")
    else:
        needed = [line for line in needed if not line.startswith("wheel")]
    absent: dict[str, Goal] = {}
    for name, specifier in _applicable(needed, snapshot):
        version = snapshot.version_of(name)
        if version is None and not (name == "ninja" and "ninja" in build.choices):
            absent[name] = Goal("install", name, specifier)
        elif version and not satisfies(version, specifier):
            title = f"The source asks for {name}{specifier}; the build uses the installed {version}"
            build.findings.append(Finding("build-advice", "warning", title, (name,)))
    if absent:
        build.findings.append(
            Finding(
                "build-isolation",
                "error",
                f"The build needs {', '.join(absent)} in this environment",
                tuple(absent),
                ("it runs without isolation, so that it uses the installed torch",),
                fix=Fix("Install what the build needs", tuple(absent.values())),
            )
        )


def _applicable(lines: Iterable[str], snapshot: Snapshot) -> Iterable[tuple[str, str]]:
    environment = marker_environment(snapshot.platform, snapshot.interpreter)
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if requirement.marker is None or requirement.marker.evaluate(environment):
            yield normalize_name(requirement.name), str(requirement.specifier)
