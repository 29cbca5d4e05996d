"""Reads what a report or a log says of the system, Python, torch's build and the GPU."""

import re
from collections import Counter
from dataclasses import replace

from torchmend.knowledge.gpus import gpu_named
from torchmend.model.environment import Interpreter, InterpreterKind, Platform, TorchBuild
from torchmend.model.machine import Driver, Gpu, Machine, Shell
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.torch_build import build_from_version
from torchmend.observe.text.packages import PackageList
from torchmend.system.nvidia import failure_from_text

_MAX_LINE = 2000
_LABEL = r"(?:^(?:python )?platform|^os): "
# What a text states comes before what its paths and packages suggest.
_STATED_PLATFORMS: dict[Platform, str] = {
    "linux": rf"{_LABEL}(?:posix|linux|ubuntu|debian)|-wsl2",
    "windows": rf"{_LABEL}(?:nt\b|win32|(?:microsoft )?windows)",
    "macos": rf"{_LABEL}(?:macos|darwin)",
}
_PLATFORM_SIGNS: dict[Platform, str] = {
    "windows": r"\b[a-z]:[\\/]|winerror|\\site-packages|\.(?:dll|pyd|exe)\b|\bdll load|\[msc v\."
    r"|on win(?:32|dows)\b(?!.*wsl)|press any key|(?:os|platform)\W{1,6}(?:nt|windows)\b|\bwddm\b"
    r"|win_amd64|^(?:\[pip3\] )?(?:triton.windows|pywin32|vc14_runtime)\b",
    "linux": r"/(?:home|usr|opt|root|tmp|workspace|content)/|\.so\b|linux-gnu|on linux\b|~/"
    r"|/lib/python3|(?:os|platform)\W{1,6}(?:posix|linux|ubuntu)\b|\[gcc \d|linux_x86_64"
    r"|persistence-m|^(?:\[pip3\] )?(?:nvidia.nccl.cu\d+|_libgcc_mutex|ld_impl_linux)",
    "macos": r"(?<![a-z]:)/users/|\.dylib\b|darwin|/opt/homebrew|on macos\b",
}
_PYTHON_VERSIONS = (
    r"(?:python version\W{1,6}|(?:^|using c?|, )python:? ?v?)(3\.\d{1,2}(?:\.\d{1,2})?)\b",
    r"[\\/]python(3\.\d{1,2})[\\/]",
    r"(?:[\\/]python|[.-]cpython-|\.cp)(3\d{1,2})\b",
)
# For each kind of Python: a sign in the text, and one in the path of its environment.
_KINDS: dict[InterpreterKind, tuple[str | None, str]] = {
    "embedded": (r"python_embedd?ed|embedded python: true", r"python_embedd?ed"),
    "blender": (None, r"blender"),
    "store": (None, r"pythonsoftwarefoundation"),
    "conda": (r"by (?:conda-forge|anaconda)|^# packages in env", r"conda|miniforge|mambaforge"),
    "venv": (None, r"env\d*$"),
}
_SITE_PACKAGES = re.compile(
    r"(?:^|(?<=[\s\"'(]))((?:[A-Za-z]:\\|/)[^\"'\n:*?<>|]{0,200}?)"
    r"[\\/][Ll]ib(?:64)?(?:/python[\d.]{3,5}t?)?[\\/](?:site|dist)-packages"
)
_PYTHON_PATH = r"([\w:\\/ .()+-]{1,400}[\\/][Pp]ython[\d.]*(?:exe)?)"
_GPU_LINES = (
    r"GPU \d+: (.+?)(?: \(UUID.*)?$",  # collect_env, nvidia-smi -L
    r"^\d+ (\S.*?) (?:On|Off|WDDM|TCC|MCDM) \|",  # nvidia-smi
    r"^(?:Device|Name): cuda:\d+ (.+?)(?: : \w+)?$",  # ComfyUI
    r"^(?:GPU(?: [Mm]odel| type)?|Graphics [Cc]ard|Product Name|Accelerator) *: ([^,\n]+)",
    r"(?:^|\s)((?:NVIDIA|Tesla) [\w -]{2,50})\. (?:Num GPUs|Max memory)",  # Unsloth
)
_GPU_IN_A_SENTENCE = re.compile(
    r"\b(?:(?:rtx|gtx) ?(?:pro |a)?\d{3,4}(?: ?ti| ada)?|tesla \w{2,5}|nvidia [abhl]\d{1,3}s?)\b"
)


def read_facts(lines: list[str], packages: PackageList) -> Snapshot:
    text = "\n".join(line[:_MAX_LINE].replace("**", "").strip("-*+` ") for line in lines)
    lowered = text.lower()
    platform = _platform(lowered)
    snapshot = Snapshot(
        origin="text",
        chosen_because="as the text reports it",
        platform=platform,
        shell=_shell(text) if platform == "windows" else None,
        interpreter=_interpreter(text, lowered, platform),
        distributions=packages.distributions,
        lists_everything=packages.is_whole,
        machine=_machine(text, lowered),
    )
    return replace(snapshot, torch=_torch(text, snapshot))


def prefixes_in(text: str) -> list[str]:
    """The environments that paths lead into, the most frequent first."""
    lines = (line[:_MAX_LINE] for line in text.split("\n") if "-packages" in line)
    found = Counter(prefix for line in lines for prefix in _SITE_PACKAGES.findall(line))
    return [prefix for prefix, _ in found.most_common()]


def _first(pattern: str | None, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE) if pattern else None
    return match[match.lastindex or 0] if match else None


def _platform(lowered: str) -> Platform | None:
    stated = next((name for name, sign in _STATED_PLATFORMS.items() if _first(sign, lowered)), None)
    counts = {name: len(re.findall(sign, lowered, re.M)) for name, sign in _PLATFORM_SIGNS.items()}
    counts["macos"] *= 3  # its paths look like Linux's too
    return stated or (max(counts, key=counts.__getitem__) if any(counts.values()) else None)


def _shell(text: str) -> Shell | None:
    if _first(r"^(?:\(\S+\) )?PS [A-Za-z]:\\", text):
        return "powershell"
    return "cmd" if _first(r"^(?:\(\S+\) )?[A-Za-z]:\\[^>\n]*>", text) else None


def _interpreter(text: str, lowered: str, platform: Platform | None) -> Interpreter:
    version = next(filter(None, (_first(pattern, lowered) for pattern in _PYTHON_VERSIONS)), None)
    prefix = next((path for path in prefixes_in(text) if "pip-build-env" not in path), None)
    by_path = (kind for kind, (_, sign) in _KINDS.items() if _first(sign, (prefix or "").lower()))
    by_text = (kind for kind, (sign, _) in _KINDS.items() if not prefix and _first(sign, lowered))
    kind = next(by_path, None) or next(by_text, None) or "unknown"
    # A pasted path goes into commands, so nothing but a plain path to a Python is taken.
    stated = _first(rf'^(?:Python executable: |Command: "|venv "){_PYTHON_PATH}(?:"|$)', text)
    return Interpreter(
        executable=stated or _executable(prefix, kind, platform),
        version=version if not version or "." in version else f"3.{version[1:]}",
        kind=kind,
        prefix=prefix,
        architecture="aarch64" if _first(rf"{_LABEL}.*aarch64", lowered) else None,
        made_by_uv=bool(_first(r"\buv pip (?:list|freeze)|^Using Python .* environment at", text)),
    )


def _executable(prefix: str | None, kind: InterpreterKind, platform: Platform | None) -> str | None:
    if not prefix or "..." in prefix:
        return None
    if platform != "windows":
        return f"{prefix}/bin/python" if kind in ("venv", "conda") else None
    if kind in ("embedded", "conda"):
        return f"{prefix}\\python.exe"
    # A folder that is merely called "env" is as often conda's, whose python.exe lies elsewhere.
    return f"{prefix}\\Scripts\\python.exe" if prefix.lower().endswith("venv") else None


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


def _machine(text: str, lowered: str) -> Machine:
    gpus = _listed_gpus(text) or _mentioned_gpu(lowered)
    version = _first(
        r"\b(?:driver|kmd)(?: version)?\W{1,6}(\d{3}\.\d{1,3}(?:\.\d{1,3})?)\b", lowered
    )
    max_cuda = _first(r"(?:Driver|KMD) Version: [\d.]+ CUDA (?:UMD )?Version: (\d+\.\d+)", text)
    driver = Driver("working", version, max_cuda) if version else Driver()
    return Machine(
        gpus=gpus or None,
        gpu_vendors=("nvidia",) if gpus else None,
        driver=failure_from_text(text) or driver,
        place="wsl" if "microsoft-standard" in text else None,
        glibc=_first(r"^Libc version ?: glibc-(\d+\.\d+)", text),
    )


def _listed_gpus(text: str) -> tuple[Gpu, ...]:
    """From the first source that names them in full: nvidia-smi cuts long names short."""
    best: tuple[Gpu, ...] = ()
    for pattern in _GPU_LINES:
        named = (gpu_named(name) or Gpu(name) for name in re.findall(pattern, text, re.M)[:64])
        gpus = tuple(g for g in named if g.sm or re.search(r"NVIDIA|GeForce|Tesla|Quadro", g.name))
        if gpus and all(gpu.sm for gpu in gpus):
            return gpus
        best = best or gpus
    return best


def _mentioned_gpu(lowered: str) -> tuple[Gpu, ...]:
    """The GPU, if the text names just one: advice and stories often name others."""
    names = sorted(set(_GPU_IN_A_SENTENCE.findall(lowered)))
    named = {gpu.sm: gpu for name in names if (gpu := gpu_named(name.upper()))}
    if len(named) == 1:
        return tuple(named.values())
    sm = _first(r"cuda capability sm_?(\d{2,3}) is not compatible", lowered)
    return (Gpu(f"sm_{sm}", int(sm)),) if sm else ()
