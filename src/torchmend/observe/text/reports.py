"""Turns pasted text into a snapshot: package lists, reports, start-up logs, or our own snapshot."""

import os
import sys
from dataclasses import replace

from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.model.text import decode, printable
from torchmend.observe.stored import load_snapshot
from torchmend.observe.text.cleaning import clean_lines, without_prefix
from torchmend.observe.text.facts import read_facts
from torchmend.observe.text.packages import read_packages
from torchmend.observe.text.requirements import snapshot_of_requirements

MAX_BYTES = 8 * 1024 * 1024
_EXPECTED = (
    "Expected the output of pip list, pip freeze, conda list, collect_env, nvidia-smi or "
    "`torchmend report`, or a ComfyUI start-up log. For an error message, use `torchmend explain`."
)


def snapshot_from_file(
    source: str | os.PathLike[str], platform: Platform | None = None
) -> Snapshot:
    name, text = read_source(source)
    return replace(
        snapshot_from_text(text, name, platform), chosen_because=f"as reported in {name}"
    )


def read_source(source: str | os.PathLike[str]) -> tuple[str, str]:
    """Its name for messages, and its text."""
    name = os.fspath(source)
    try:
        if name == "-":
            name, data = "standard input", sys.stdin.buffer.read(MAX_BYTES + 1)
        elif os.path.isdir(name):
            raise InputError(f"{name} is a folder. To check an environment, use --python.")
        else:
            with open(name, "rb") as stream:
                data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    _refuse_oversize(len(data), name)
    text = decode(data)
    if text is None:
        raise InputError(f"{name} is not a text file. {_EXPECTED}")
    return name, text


def snapshot_from_text(
    text: str, name: str = "the text", platform: Platform | None = None
) -> Snapshot:
    _refuse_oversize(len(text), name)
    # Cleaning would change the strings of a stored snapshot, so that is only unwrapped.
    unwrapped = map(without_prefix, printable(text).replace("\u00a0", " ").split("\n"))
    if stored := load_snapshot("\n".join(unwrapped), name):
        return stored
    if wanted := snapshot_of_requirements(text, name, platform):
        return wanted
    lines = clean_lines(text)
    snapshot = read_facts(lines, read_packages(lines))
    has_gpu = snapshot.machine.gpus and "Error:" not in text  # an error log is for `explain`
    if not snapshot.distributions and not has_gpu and snapshot.machine.driver.state == "unknown":
        problem = "names no packages and no GPU" if text.strip() else "is empty"
        raise InputError(f"{name} {problem}. {_EXPECTED}")
    return snapshot


def _refuse_oversize(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is over the limit of {MAX_BYTES >> 20} MB for a report. "
            "For a long error log, use `torchmend explain`."
        )
