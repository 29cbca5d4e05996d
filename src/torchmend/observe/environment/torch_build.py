"""Which build of torch is installed, from torch/version.py or from its version alone."""

import os
import re

from torchmend.knowledge.labels import read_label
from torchmend.model.environment import Backend, Distribution, Interpreter, Platform, TorchBuild
from torchmend.system.files import FileView

_ASSIGNMENT = re.compile(r"^(__version__|cuda|hip|xpu)\b[^=\n]*=\s*['\"]([^'\"\n]+)", re.M)
_BACKEND_LABELS: dict[str, Backend] = {"cpu": "cpu", "rocm": "rocm", "xpu": "xpu"}


def read_torch_build(
    torch: Distribution, interpreter: Interpreter, platform: Platform, view: FileView
) -> TorchBuild:
    package = dict(interpreter.editable_modules).get("torch")
    package = package or os.path.join(torch.location or "", "torch")
    values = dict(_ASSIGNMENT.findall(view.read_text(os.path.join(package, "version.py")) or ""))
    if "__version__" not in values:
        return build_from_version(torch.version, torch.build)
    backend: Backend = "mps" if platform == "macos" else "cpu"
    if "hip" in values:
        backend = "rocm"
    elif "cuda" in values:
        backend = "cuda"
    elif "xpu" in values or "+xpu" in values["__version__"]:
        backend = "xpu"
    return TorchBuild(values["__version__"], backend, values.get("cuda"), values.get("hip"))


def build_from_version(version: str, conda_build: str | None = None) -> TorchBuild:
    """From a version such as 2.6.0+cu124, or conda's build string such as py3.11_cuda12.4_0."""
    label = version.partition("+")[2] or conda_build or ""
    if cuda := read_label(f"+{label}").cuda:
        return TorchBuild(version, "cuda", cuda)
    return TorchBuild(version, next((b for n, b in _BACKEND_LABELS.items() if n in label), None))
