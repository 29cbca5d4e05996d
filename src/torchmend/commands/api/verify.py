"""Really import, compile and run an environment's stack."""

from collections.abc import Iterable

from torchmend.diagnose.verification import DEFAULT_TIMEOUT_S, Listener, verify_stack
from torchmend.knowledge.gpus import gpu_named
from torchmend.model.errors import InputError
from torchmend.model.verification import Verification
from torchmend.observe.snapshots import PathText, take_snapshot

_MAX_TIMEOUT_S = 86_400


def verify(
    python: PathText | None = None,
    *,
    imports: Iterable[str] = (),
    gpu: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    on_step: Listener | None = None,
) -> Verification:
    """Run each step in a child process that has `timeout` seconds.

    `imports` are further modules to import; `gpu` is the one to compile the Triton kernel for.
    """
    if not 0 < timeout <= _MAX_TIMEOUT_S:
        raise InputError(f"The time limit must be above 0 and at most {_MAX_TIMEOUT_S} seconds.")
    modules = [imports] if isinstance(imports, str) else imports
    return verify_stack(take_snapshot(python), modules, target_sm(gpu), timeout, on_step)


def target_sm(gpu: str | None) -> int | None:
    if gpu is None:
        return None
    found = gpu_named(gpu)
    if not found or not found.sm:
        raise InputError(f"torchmend does not know the GPU {gpu!r}; give its number, such as sm89.")
    return found.sm
