"""Gives a program the environment's CUDA libraries and a compiler."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torchmend.commands import options
from torchmend.commands.output.console import warn
from torchmend.injected import launcher
from torchmend.injected.activation import expose
from torchmend.model.errors import InputError, TorchmendError
from torchmend.observe.collect import open_site, packages_of
from torchmend.observe.environment.locate import Located, locate
from torchmend.observe.site import Site
from torchmend.system.memo import cache_folder
from torchmend.system.programs import hand_over
from torchmend.toolchain.activation import activation
from torchmend.toolchain.pip_cuda import library_folders
from torchmend.toolchain.variables import Variables

_PYTHON = ("python", "python3", "python.exe")
SHELLS = ("bash", "cmd", "powershell")


def activate(*, no_compiler: bool = False, pip_cuda: bool = False) -> None:
    """Make the CUDA that pip installed, and MSVC, visible to this program and its children.

    Call it before importing what needs them. With `no_compiler`, Triton launches its kernels
    without a C compiler; with `pip_cuda`, pip's CUDA replaces Triton's own and any other toolkit.
    """
    site = open_site(Located(sys.executable, "the running Python"))
    real_path = tuple(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    site = replace(site, interpreter=replace(site.interpreter, search_path=real_path))
    if no_compiler:
        _require_adapter(site)
    for name, value in activation(site, os.environ, pip_cuda).changes(os.environ).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    expose(library_folders(site))
    if no_compiler:
        launcher.install()


def run_variables(located: Located, no_compiler: bool, pip_cuda: bool) -> Variables:
    site = open_site(located)
    variables = activation(site, os.environ, pip_cuda)
    if no_compiler:
        from torchmend.injected.launcher.bundle import child_environment

        _require_adapter(site)
        if site.interpreter.kind == "embedded":
            raise TorchmendError(
                "An embedded Python ignores PYTHONPATH, through which --no-compiler works. "
                "Use `torchmend fix`, or call torchmend.activate(no_compiler=True) in the program."
            )
        hook = child_environment(Path(cache_folder(), "startup"), {})
        variables.add_folders("PYTHONPATH", [hook["PYTHONPATH"]])
    return variables


def _require_adapter(site: Site) -> None:
    for triton in packages_of(site).tritons[:1]:
        if not launcher.supports(triton.version):
            raise TorchmendError(
                f"torchmend cannot run {triton.name} {triton.version} without a C compiler."
            )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python")
    parser.add_argument(
        "--print", dest="shell", choices=SHELLS, help="print the settings for a shell instead"
    )
    parser.add_argument(
        "--no-compiler", action="store_true", help="let Triton run without a C compiler"
    )
    parser.add_argument(
        "--pip-cuda",
        action="store_true",
        help="use pip's CUDA even in place of Triton's own or another toolkit",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if bool(command) == bool(arguments.shell):
        raise InputError("Give either a command, as in `run -- python app.py`, or --print SHELL.")
    located = locate(arguments.python)
    variables = run_variables(located, arguments.no_compiler, arguments.pip_cuda)
    for note in variables.notes:
        warn(f"torchmend: {note}")
    if command:
        program = located.executable if command[0] in _PYTHON else command[0]
        return hand_over([program, *command[1:]], variables.applied_to(os.environ))
    for line in settings_lines(variables, arguments.shell):
        print(line)  # unfiltered: a shell reads it, and needs each path exactly
    return 0


def settings_lines(variables: Variables, shell: str) -> list[str]:
    writers = {"bash": _bash, "cmd": _cmd, "powershell": _powershell}
    return list(writers[shell](variables))


def _bash(variables: Variables) -> Iterator[str]:
    for name, value in variables.values.items():
        if name.isidentifier():  # bash cannot name any other
            yield f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
    for name, folders in variables.folders.items():
        listed, separator = shlex.quote(os.pathsep.join(folders)), os.pathsep
        if name == "PATH" and separator == ";":  # Git Bash keeps this one in its own form
            listed, separator = f'"$(cygpath -p {listed})"', ":"
        yield f'export {name}={listed}"${{{name}:+{separator}${name}}}"'


def _cmd(variables: Variables) -> Iterator[str]:
    for name, value in variables.values.items():
        yield f'set "{name}={_for_batch_file(value or "")}"'
    for name, folders in variables.folders.items():
        yield f'set "{name}={_for_batch_file(os.pathsep.join(folders))}{os.pathsep}%{name}%"'


def _for_batch_file(value: str) -> str:
    if re.search(r'["\r\n]', value):
        raise InputError(f"cmd cannot hold the value {value!r}; print for another shell.")
    return value.replace("%", "%%")


def _powershell(variables: Variables) -> Iterator[str]:
    for name, value in variables.values.items():
        yield f"${{env:{name}}} = {'$null' if value is None else _literal(value)}"
    for name, folders in variables.folders.items():
        parts = f"{_literal(os.pathsep.join(folders))}, ${{env:{name}}}"
        yield f"${{env:{name}}} = (({parts}) -ne $null) -join '{os.pathsep}'"


def _literal(value: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value) + "'"
