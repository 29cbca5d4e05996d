"""Reads what a report says of the system, Python, torch's build, the GPU and the driver."""

import re
from dataclasses import replace

from torchmend.knowledge.gpus import gpu_named
from torchmend.model.environment import Interpreter, InterpreterKind, Platform, TorchBuild
from torchmend.model.machine import Driver, Gpu, Machine, Shell
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.torch_build import build_from_version
from torchmend.observe.text.packages import PackageList
from torchmend.system.nvidia import failure_from_text

_MAX_LINE = 1000
# What a report states comes before what its paths and packages suggest.
_PLATFORM_SIGNS: tuple[tuple[Platform, str], ...] = (
    ("linux", r"^(?:Python )?[Pp]latform: Linux|^OS: (?:posix|linux|Ubuntu|Debian)|-WSL2"),
    ("windows", r"^(?:Python )?[Pp]latform: Windows|^OS: (?:nt\b|win32|(?:Microsoft )?Windows)"),
    ("macos", r"^(?:Python )?[Pp]latform: (?:macOS|Darwin)|^OS: macOS"),
    ("windows", r"\[MSC v\.|\bWDDM\b|^(?:\(\S+\) )?(?:PS )?[A-Za-z]:\\|win_amd64"),
    ("linux", r"\[GCC \d|/lib/python3\.\d+/|linux_x86_64|Persistence-M"),
    ("windows", r"(?i)\b[a-z]:\\\w|^(?:\[pip3\] )?(?:triton.windows|pywin32|vc14_runtime)\b"),
    ("linux", r"^(?:\[pip3\] )?(?:nvidia.nccl.cu\d+|_libgcc_mutex|ld_impl_linux)"),
    ("windows", r"\bPlatform: Windows|\bon Windows 1[01]\b(?!.*WSL)"),
    ("linux", r"\bPlatform: Linux"),
)
_KIND_SIGNS: tuple[tuple[InterpreterKind, str], ...] = (
    ("embedded", r"python_embedd?ed|Embedded Python: true"),
    ("conda", r"packaged by (?:conda-forge|Anaconda)|^# packages in environment at"),
)
_GPU_LINES = (
    r"GPU \d+: (.+?)(?: \(UUID.*)?$",  # collect_env, nvidia-smi -L
    r"^\| +\d+ +(\S.*?) +(?:On|Off|WDDM|TCC|MCDM) +\|",  # nvidia-smi
    r"^(?:Device|Name): cuda:\d+ (.+?)(?: : \w+)?$",  # ComfyUI
    r"^(?:GPU(?: [Mm]odel| type)?|Graphics [Cc]ard|Product Name|Accelerator) *: ([^,\n]+)",
    r"(?:^|\s)((?:NVIDIA|Tesla) [\w -]{2,50})\. (?:Num GPUs|Max memory)",  # Unsloth
    r"\b((?:RTX|GTX) ?\d{4}(?: ?Ti)?)\b(?! Ada)",  # a sentence
)


def read_facts(lines: list[str], packages: PackageList) -> Snapshot:
    text = "\n".join(line[:_MAX_LINE].replace("**", "").strip() for line in lines)
    platform = next((name for name, sign in _PLATFORM_SIGNS if _first(sign, text)), None)
    snapshot = Snapshot(
        origin="text",
        chosen_because="as the text reports it",
        platform=platform,
        shell=_shell(text) if platform == "windows" else None,
        interpreter=_interpreter(text, packages),
        distributions=packages.distributions,
        lists_everything=packages.is_whole,
        machine=_machine(text),
    )
    return replace(snapshot, torch=_torch(text, snapshot))


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[match.lastindex or 0] if match else None


def _shell(text: str) -> Shell | None:
    if _first(r"^(?:\(\S+\) )?PS [A-Za-z]:\\", text):
        return "powershell"
    return "cmd" if _first(r"^(?:\(\S+\) )?[A-Za-z]:\\[^>\n]*>", text) else None


def _interpreter(text: str, packages: PackageList) -> Interpreter:
    stated = _first(r"(?i)(?:^|Using |, )Python(?: version)?(?::\s*| +)v?(3\.\d+(?:\.\d+)?)", text)
    from_path = _first(r"/lib/python(3\.\d+)/", text)
    return Interpreter(
        # A pasted path goes into commands, so nothing but a plain path to a Python is taken.
        executable=_first(r"^Python executable: ([\w:\\/ .()+-]+[\\/]python[\d.]*(?:exe)?)$", text),
        version=stated or packages.conda_python or from_path,
        kind=next((kind for kind, sign in _KIND_SIGNS if _first(sign, text)), "unknown"),
        architecture="aarch64" if _first(r"^(?:OS|Python platform): .*aarch64", text) else None,
        made_by_uv=bool(_first(r"\buv pip (?:list|freeze)|^Using Python .* environment at", text)),
    )


def _torch(text: str, snapshot: Snapshot) -> TorchBuild | None:
    listed = snapshot.installed.get("torch")
    if listed is None:
        return None
    build = build_from_version(listed.version, listed.build)
    cuda = _first(r"^CUDA used to build PyTorch ?: (\d+\.\d+|None)", text)
    if hip := _first(r"^ROCM used to build PyTorch ?: (\d[\w.-]*)", text):
        build = replace(build, backend="rocm", hip=hip)
    elif cuda and cuda != "None":
        build = replace(build, backend="cuda", cuda=cuda)
    elif build.backend is None and snapshot.platform == "macos":
        build = replace(build, backend="mps")
    elif build.backend is None and cuda:
        build = replace(build, backend="cpu")
    supported = _first(r"install supports CUDA capabilities ((?:(?:sm|compute)_\d+\w? ?)+)", text)
    return replace(build, architectures=tuple((supported or "").split()))


def _machine(text: str) -> Machine:
    gpus = _gpus(text)
    version = _first(r"(?i)\b(?:driver(?: version)?\s*:?\s+)(\d{3}\.\d{1,3}(?:\.\d{1,3})?)\b", text)
    max_cuda = _first(r"Driver Version: [\d.]+ +CUDA Version: (\d+\.\d+)", text)
    driver = Driver("working", version, max_cuda) if version else Driver()
    return Machine(
        gpus=gpus or None,
        gpu_vendors=("nvidia",) if gpus else None,
        driver=failure_from_text(text) or driver,
        place="wsl" if _first(r"microsoft-standard", text) else None,
        glibc=_first(r"^Libc version ?: glibc-(\d+\.\d+)", text),
    )


def _gpus(text: str) -> tuple[Gpu, ...]:
    """From the first source that names them in full: nvidia-smi cuts long names short."""
    best: tuple[Gpu, ...] = ()
    for pattern in _GPU_LINES:
        names = [name.strip() for name in re.findall(pattern, text, re.MULTILINE)[:64]]
        named = (gpu_named(name) or Gpu(name) for name in names)
        gpus = tuple(g for g in named if g.sm or re.search(r"NVIDIA|GeForce|Tesla|Quadro", g.name))
        if pattern is _GPU_LINES[-1]:
            # Of several cards in a story, it is not known which is the writer's.
            gpus = gpus[:1] if len(set(names)) == 1 and not best else ()
        if gpus and all(gpu.sm for gpu in gpus):
            return gpus
        best = best or gpus
    return best
