"""Describes the public surface. `python -m tests.commands.surface` prints it for a release."""

import argparse
import base64
import contextlib
import dataclasses
import hashlib
import inspect
import io
import json
import sys
import tempfile
import typing
import venv
import zipfile
from importlib import metadata
from pathlib import Path
from unittest import mock

import torchmend

COMMANDS = (
    "check --python @env --gpu sm89 --driver 580.88",
    "envs @ --check",
    "explain @log.txt --no-env",
    "explain triton-torch-mismatch",
    "why triton --python @env",
    "verify --python @env",
    "fix --python @env --yes --no-verify --no-index -f @wheels",
    "install plain --python @env --yes --no-index -f @wheels",
    "history --python @env",
    "undo --python @env --yes",
    "history --python @env --prune --yes",
    "cache --python @env",
    "cache --python @env --clear-if-changed",
    "build @source --python @env --dry-run --no-index",
    "matrix --torch 2.8",
    "matrix --cuda 12.8",
)


def parsers(main):
    """The parser of each command."""

    def parser_for(word):
        with mock.patch.object(argparse.ArgumentParser, "parse_args", autospec=True) as parse:
            parse.side_effect = LookupError
            with contextlib.suppress(LookupError):
                main([word])
        return parse.call_args[0][0]._subparsers._group_actions[0].choices

    return {name: parser_for(name)[name] for name in parser_for("--help")}


def flags(main):
    for command, parser in parsers(main).items():
        for action in parser._actions:
            kind = f"nargs={action.nargs}" + " repeats" * isinstance(action, argparse._AppendAction)
            for flag in action.option_strings or [action.metavar]:
                yield f"flag {command} {flag} {kind}"
                yield from (f"flag {command} {flag} {choice}" for choice in action.choices or ())


def names():
    seen = set()
    for name in torchmend.__all__:
        public = getattr(torchmend, name)
        if inspect.isclass(public):
            yield from (f"class {name} is a {base.__name__}" for base in public.__mro__)
            yield from _parameters(name, public) if dataclasses.is_dataclass(public) else ()
            yield from _members(name, public, seen)
        else:
            yield from _parameters(name, public)
            for key, hint in typing.get_type_hints(public).items():
                yield from _members(f"{name}({'' if key == 'return' else key})", hint, seen)


def _parameters(name, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else index
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        yield f"parameter {name} {parameter.name} {place} {default}"


def _members(path, hint, seen):
    """Each attribute that a program can reach, by the way to it: class names are private."""
    for argument in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from _members(path, argument, seen)
    if dataclasses.is_dataclass(hint) and hint not in seen:
        hints = typing.get_type_hints(hint)
        for name in sorted({*hints, *dir(hint)}):
            if not name.startswith("_"):
                yield f"attribute {path}.{name}"
                yield from _members(f"{path}.{name}", hints.get(name), {*seen, hint})


def json_keys(main, folder):
    _make_environment(folder)
    for line in COMMANDS:
        command, *words = line.replace("@", f"{folder}/").split()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            main([command, "--json", *words])
        yield from _keys(f"json {command} ", json.loads(output.getvalue()))


def _make_environment(folder):
    """Made without torchmend's private modules, so that any release can be described."""
    venv.create(folder / "env")
    site = next(folder.glob("env/[Ll]ib/**/site-packages"))
    triton = "triton-windows" if sys.platform == "win32" else "triton"
    torch = {"torch/__init__.py": "", "torch/version.py": "__version__='2.9.1+cu128'\ncuda='12.8'"}
    for package in (
        ("torch", "2.9.1+cu128", torch, "triton==3.5.1; platform_system == 'Linux'"),
        (triton, "3.6.0", {"triton/__init__.py": ""}),
        ("liger-kernel", "0.5.0", {"liger_kernel/__init__.py": "import triton"}, "triton"),
    ):
        with zipfile.ZipFile(_wheel(folder, *package)) as archive:
            archive.extractall(site)
    _wheel(folder / "wheels", triton, "3.5.1", {"triton/__init__.py": ""})
    _wheel(folder / "wheels", "plain", "1", {"plain.py": ""})
    (folder / "log.txt").write_text("ModuleNotFoundError: No module named 'triton'")
    (folder / "source").mkdir()
    (folder / "source/setup.py").touch()


def _wheel(folder, name, version, files, *requires):
    stem = f"{name.replace('-', '_')}-{version}"
    fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    files = files | {
        f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *fields, ""]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    }
    record = f"{stem}.dist-info/RECORD,,\n"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
            record += f"{member},sha256={digest.rstrip('=')},{len(text)}\n"
        archive.writestr(f"{stem}.dist-info/RECORD", record)
    return path


def _keys(path, data):
    for item in data if isinstance(data, list) else ():
        yield from _keys(path, item)
    for key, value in data.items() if isinstance(data, dict) else ():
        yield f"{path}.{key}"
        if key not in ("installed", "settings"):  # their keys are data
            yield from _keys(f"{path}.{key}", value)


def surface(main, folder):
    return {*names(), *flags(main), *json_keys(main, folder)}


if __name__ == "__main__":
    (script,) = metadata.distribution("torchmend").entry_points
    with tempfile.TemporaryDirectory() as scratch:
        print("\n".join(sorted(surface(script.load(), Path(scratch)))))
