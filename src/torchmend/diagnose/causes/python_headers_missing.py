from collections.abc import Iterator

from torchmend.diagnose.compilers import TRITON_FEATURES
from torchmend.model.environment import Headers
from torchmend.model.finding import Finding, Fix, Goal, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, series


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


RULES = (missing_headers,)
