"""Really imports, compiles and runs an environment's stack."""

import argparse
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from torchmend.commands import options
from torchmend.commands.output.console import show, show_result
from torchmend.commands.output.findings import findings_data, findings_lines
from torchmend.commands.output.outcome import step_lines
from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.verification import verify_stack
from torchmend.knowledge.gpus import gpu_named
from torchmend.mend.past.blame import with_changes
from torchmend.mend.past.states import note
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.errors import InputError
from torchmend.model.serialize import to_data
from torchmend.model.verification import Verification
from torchmend.observe.probes.ladder import Listener
from torchmend.observe.snapshots import PathText, take_snapshot

_SHOWN_LINES = 15


def verify(
    python: PathText | None = None,
    *,
    imports: Iterable[str] = (),
    gpu: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    test: str | None = None,
    on_step: Listener | None = None,
) -> Verification:
    """Run the steps in a child process; each has `timeout` seconds.

    `imports` are further modules to import; `gpu` is the one to compile the Triton kernel for;
    `test` is a command line that must succeed.
    """
    modules = [imports] if isinstance(imports, str) else imports
    snapshot = take_snapshot(python)
    verification = verify_stack(snapshot, modules, target_sm(gpu), timeout, on_step, test)
    state = note(snapshot, diagnose(snapshot), verification)
    return replace(verification, findings=with_changes(verification.findings, snapshot, state))


def target_sm(gpu: str | None) -> int | None:
    if gpu is None:
        return None
    found = gpu_named(gpu)
    if not found or not found.sm:
        raise InputError(f"torchmend does not know the GPU {gpu!r}; give its number, such as sm89.")
    return found.sm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--json", "--test", "--timeout")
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
    verification = verify(
        arguments.python,
        imports=arguments.imports,
        gpu=arguments.gpu,
        timeout=arguments.timeout,
        test=arguments.test,
        on_step=None if arguments.json else lambda step: show(step_lines(step)),
    )
    steps, findings = to_data(verification.steps), findings_data(verification.findings)
    data = {"ok": verification.ok, "steps": steps, "findings": findings}
    show_result(arguments.json, data, verdict_lines(verification))
    return 0 if verification.ok else 1


def verdict_lines(verification: Verification) -> list[str]:
    lines = findings_lines(verification.findings)
    if not any(finding.severity == "error" for finding in verification.findings):
        for step in (step for step in verification.failed if step.output.strip()):
            lines += ["", f'The cause is not known. "{step.title}" ended with:']
            lines += [f"  {line}" for line in step.output.rstrip().splitlines()[-_SHOWN_LINES:]]
    counts = Counter(step.status for step in verification.steps)
    summary = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
    return [*lines, "", f"{summary}."]
