from collections.abc import Iterator

from torchmend.model.finding import Finding, Fix, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import series


def broken_interpreter(snapshot: Snapshot) -> Iterator[Finding]:
    interpreter = snapshot.interpreter
    if not interpreter.problem:
        return
    step = "Name another interpreter with --python; `torchmend envs` lists them."
    if interpreter.kind == "venv":
        step = (
            f"Install Python {series(interpreter.version)} again where it was, or make a new "
            "environment and install the packages there."
        )
    elif interpreter.kind == "embedded":
        step = f"Open the ._pth file in {interpreter.prefix} and add the line: import site"
    yield Finding(
        "wrong-python",
        "error",
        "This Python cannot run its packages",
        evidence=(f"{interpreter.executable}: {interpreter.problem}",),
        breaks="everything in this environment",
        fix=Fix("Repair the interpreter", steps=(step,)),
    )


def no_torch(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    if snapshot.torch or snapshot.interpreter.problem:
        return
    if not snapshot.lists_everything:
        yield Unchecked("torch", "the text names no torch version")
        return
    step = (
        "If you meant another environment, name it with --python; `torchmend envs` lists them. "
        "To put torch into this one, run `torchmend install torch`."
    )
    fix = Fix("Check that this is the Python that your program uses", steps=(step,))
    yield Finding("wrong-python", "note", "torch is not installed in this environment", fix=fix)


RULES = (broken_interpreter, no_torch)
