"""The interpreter itself: whether it starts, what it finds first, and its headers."""

from collections.abc import Iterator

from torchmend.diagnose.rules.compilers import TRITON_FEATURES
from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Headers
from torchmend.model.finding import Finding, Fix, Goal, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, series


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


def shadowed_module(snapshot: Snapshot) -> Iterator[Finding]:
    for shadow in snapshot.shadows:
        step = f"Rename or move {shadow.path}, or take its folder off Python's search path."
        when = "" if shadow.certain else ", in programs started from this folder"
        yield Finding(
            "module-shadowed",
            "error" if shadow.certain else "warning",
            f"Another file named {shadow.module} hides the installed {shadow.distribution}",
            (shadow.distribution,),
            (f"Python finds {shadow.path} first: its folder is {shadow.reason}",),
            f"import {shadow.module}{when}",
            Fix(f"Get the other {shadow.module} out of the way", steps=(step,)),
            "proven" if shadow.certain else "likely",
        )


def hidden_copy(snapshot: Snapshot) -> Iterator[Finding]:
    """A copy outside the environment, such as a `pip install --user`, beats its own."""
    own = snapshot.interpreter.site_packages
    for hidden in snapshot.distributions:
        used = snapshot.installed[hidden.name]
        differs = used.location != own and used.version != hidden.version
        if own and hidden.location == own and differs and is_stack(hidden.name):
            step = (
                f"Uninstall the copy in {used.location}, or keep that folder off the search path: "
                "clear PYTHONPATH, or start Python with -s."
            )
            yield Finding(
                "module-shadowed",
                "warning",
                f"{used.name} {used.version} from outside hides this environment's own",
                (used.name,),
                (f"{used.location} comes before {own}, which has {hidden.version}",),
                fix=Fix(f"Keep one {used.name}", steps=(step,)),
            )


def missing_headers(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    if not snapshot.tritons or snapshot.no_compiler_hook or snapshot.origin != "files":
        return
    headers = snapshot.interpreter.headers
    if headers is None:
        yield Unchecked("Python's headers", "the base Python is out of reach")
    elif evidence := tuple(_header_faults(headers, snapshot)):
        yield Finding(
            "python-headers-missing",
            "error",
            "This Python lacks the files that Triton compiles against",
            evidence=evidence,
            breaks=TRITON_FEATURES,
            fix=_headers_fix(snapshot),
        )


def _header_faults(headers: Headers, snapshot: Snapshot) -> Iterator[str]:
    interpreter = snapshot.interpreter
    wanted = series(interpreter.version)
    if not headers.has_python_h:
        yield f"{headers.include_dir} has no Python.h"
    elif headers.version and wanted and series(headers.version) != wanted:
        yield f"{headers.include_dir} is from Python {headers.version}, not {wanted}"
    if headers.libs_dir and wanted:
        library = f"python{wanted.replace('.', '')}{'t' if interpreter.free_threaded else ''}.lib"
        # triton-windows linked the version-neutral library up to 3.3.
        neutral = {"python3.lib"} if numbers(snapshot.tritons[0].version) < (3, 4) else set()
        if {library, *neutral}.isdisjoint(headers.import_libraries):
            yield f"{headers.libs_dir} has no {library}"


def _headers_fix(snapshot: Snapshot) -> Fix:
    from torchmend.injected.launcher import supports

    version = series(snapshot.interpreter.version)
    if snapshot.platform == "windows":
        by_hand = (
            f"Or by hand: copy the folders include and libs of a full Python {version} "
            f"into {snapshot.interpreter.base_prefix}"
        )
        goal = Goal("repair", "python-headers")
        return Fix(f"Add the headers and libraries of Python {version}", (goal,), (by_hand,))
    step = (
        f"`sudo apt install python{version}-dev` on Debian and Ubuntu, "
        f"`sudo dnf install python{version}-devel` on Fedora."
    )
    if supports(snapshot.tritons[0].version):
        summary = "Let Triton launch its kernels without compiling against Python"
        return Fix(summary, (Goal("repair", "no-compiler"),), (f"Or install the headers: {step}",))
    return Fix("Install Python's headers", steps=(f"Run {step}",))


def opaque_start_up(snapshot: Snapshot) -> Iterator[Unchecked]:
    if paths := snapshot.interpreter.opaque_pth_files:
        names = ", ".join(path.replace("\\", "/").rpartition("/")[2] for path in paths)
        yield Unchecked(
            "what start-up code adds to the search path", f"torchmend does not run {names}"
        )


RULES = (
    broken_interpreter,
    no_torch,
    shadowed_module,
    hidden_copy,
    missing_headers,
    opaque_start_up,
)
