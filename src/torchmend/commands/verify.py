"""Really imports, compiles and runs an environment's stack."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from torchmend.commands import options
from torchmend.commands.output.console import show, show_result, warn, wrap
from torchmend.commands.output.findings import findings_data, findings_lines, programs_data
from torchmend.commands.output.outcome import step_lines
from torchmend.commands.output.programs import program_lines
from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.verification import announcement, verify_stack
from torchmend.knowledge.gpus import gpu_named
from torchmend.mend.past.blame import with_changes
from torchmend.mend.past.states import note
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.errors import InputError
from torchmend.model.finding import Diagnosis
from torchmend.model.serialize import to_data
from torchmend.model.verification import Verification
from torchmend.observe.probes.ladder import Listener
from torchmend.observe.snapshots import PathText, take_snapshot

_SHOWN_LINES = 15


def verify(
    python: PathText | None = None,
    *,
    program: PathText | None = None,
    start: bool = False,
    imports: Iterable[str] = (),
    gpu: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    test: str | None = None,
    on_step: Listener | None = None,
) -> Verification:
    """Run the steps in a child process; each has `timeout` seconds.

    `imports` are further modules to import; `gpu` is the one to compile the Triton kernel for;
    `test` is a command line that must succeed. An application is started only with `start`.
    """
    return _verify(argparse.Namespace(**locals()), lambda news: None)


def _verify(given: argparse.Namespace, say: Callable[[str], None]) -> Verification:
    modules = [given.imports] if isinstance(given.imports, str) else list(given.imports)
    snapshot, sm = take_snapshot(given.python, program=given.program), target_sm(given.gpu)
    if given.start and (news := announcement(snapshot)):
        say(news)
    verification = verify_stack(
        snapshot, modules, sm, given.timeout, given.on_step, given.test, given.start
    )
    # A module that the user named and that nothing supplies may simply be misspelt.
    steps = (
        s
        for s in verification.steps
        if not any(s.detail.endswith(f"No module named '{m}'") for m in modules)
    )
    state = note(snapshot, diagnose(snapshot), Verification(tuple(steps)))
    return replace(verification, findings=with_changes(verification.findings, snapshot, state))


def target_sm(gpu: str | None) -> int | None:
    if gpu is None:
        return None
    found = gpu_named(gpu)
    if not found or not found.sm:
        raise InputError(f"torchmend does not know the GPU {gpu!r}; give its number, such as sm89.")
    return found.sm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "program", "--python", "--json", "--test", "--timeout", "--no-start")
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="also import this module (may be repeated)",
    )
    parser.add_argument("--gpu", metavar="NAME", help="compile the Triton kernel for this GPU")


def run(arguments: argparse.Namespace) -> int:
    errors: dict[str, str] = {}
    arguments.on_step = None if arguments.json else lambda step: show(step_lines(step, errors))
    verification = _verify(arguments, lambda news: warn("\n".join(wrap(news))))
    steps, findings = to_data(verification.steps), findings_data(verification.findings)
    data = {
        "ok": verification.ok,
        "steps": steps,
        "findings": findings,
        "programs": programs_data(_diagnosis(verification)),
    }
    show_result(arguments.json, data, verdict_lines(verification))
    return 0 if verification.ok else 1


def _diagnosis(verification: Verification) -> Diagnosis:
    return Diagnosis(verification.findings, programs=verification.programs)


def verdict_lines(verification: Verification) -> list[str]:
    lines = program_lines(_diagnosis(verification)) + findings_lines(verification.findings)
    if not any(finding.severity == "error" for finding in verification.findings):
        for step in (step for step in verification.failed if step.output.strip()):
            lines += ["", f'The cause is not known. "{step.title}" ended with:']
            lines += [f"  {line}" for line in step.output.rstrip().splitlines()[-_SHOWN_LINES:]]
    counts = Counter(step.status for step in verification.steps)
    summary = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
    return [*lines, "", f"{summary}."]
