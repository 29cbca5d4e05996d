"""The NVIDIA driver and its GPUs: through NVML, else through nvidia-smi."""

import json
import os
import pkgutil
import re
import shutil
from typing import Any

from torchmend.knowledge.gpus import gpu_named
from torchmend.model.machine import Driver, Gpu
from torchmend.system.files import FileView
from torchmend.system.host import host_platform, system32
from torchmend.system.processes import own_python, run_bounded

Answer = tuple[Driver, tuple[Gpu, ...] | None]
TIMEOUT_S = 8.0
_NVML_DRIVER_NOT_LOADED, _NVML_VERSION_MISMATCH = 9, 18
_NVML_SO, _WSL_LIBRARIES = "libnvidia-ml.so.1", "/usr/lib/wsl/lib"
_SMI_QUERY = "--query-gpu=name,driver_version,memory.total"


def query_driver() -> Answer:
    if host_platform() == "macos":
        return Driver("absent"), ()
    return _ask_nvml() or _ask_nvidia_smi() or _without_management_tools()


def failure_from_text(text: str) -> Driver | None:
    """The driver's state from what nvidia-smi prints when it fails."""
    if "Driver/library version mismatch" in text:
        return Driver("mismatched", detail="NVML: Driver/library version mismatch")
    if re.search(r"couldn.t communicate with the NVIDIA driver", text):
        return Driver("absent", detail="nvidia-smi cannot reach the NVIDIA driver")
    failure = re.search(r"Failed to initialize NVML: .*", text)
    return Driver("failing", detail=failure[0].strip()) if failure else None


def _hung(tool: str) -> Answer:
    return Driver("unknown", detail=f"{tool} did not answer in {TIMEOUT_S:.0f} seconds"), None


def _ask_nvml() -> Answer | None:
    libraries, python = _nvml_libraries(), own_python()
    if not libraries or python is None:
        return None
    probe = (pkgutil.get_data("torchmend.injected", "nvml_probe.py") or b"").decode()
    done = run_bounded([*python, "-c", probe, *libraries], TIMEOUT_S)
    if done.timed_out:
        return _hung("the driver")
    try:
        answer: dict[str, Any] = json.loads(done.output.splitlines()[-1])
        status = answer["status"]
    except (ValueError, IndexError, KeyError, TypeError):
        return None
    if status == _NVML_VERSION_MISMATCH:
        return Driver("mismatched", detail="NVML: Driver/library version mismatch"), None
    if status == _NVML_DRIVER_NOT_LOADED:
        return Driver("absent", detail="NVML: the driver is not loaded"), None
    if status:
        return _ask_nvidia_smi() or (Driver("failing", detail=f"NVML error {status}"), None)
    gpus = tuple(_gpu(**gpu) for gpu in answer["gpus"])
    return Driver("working", answer["driver"], answer["cuda"]), gpus


def _nvml_libraries() -> list[str]:
    if (system := system32()) is None:
        return [_NVML_SO, f"{_WSL_LIBRARIES}/{_NVML_SO}"] if _linux_may_have_nvml() else []
    older = os.path.expandvars(r"%ProgramFiles%\NVIDIA Corporation\NVSMI")
    folders = filter(os.path.isabs, (system, older, *os.get_exec_path()))
    return list(filter(os.path.isfile, (os.path.join(folder, "nvml.dll") for folder in folders)))


def _linux_may_have_nvml() -> bool:
    """Saves starting a process on a machine that shows no trace of a driver."""
    folders = (*os.environ.get("LD_LIBRARY_PATH", "").split(":"), _WSL_LIBRARIES)
    signs = ("/proc/driver/nvidia", *(os.path.join(folder, _NVML_SO) for folder in folders))
    loader_cache = FileView().read_bytes("/etc/ld.so.cache")
    return (
        loader_cache is None or _NVML_SO.encode() in loader_cache or any(map(os.path.exists, signs))
    )


def _ask_nvidia_smi() -> Answer | None:
    program = shutil.which("nvidia-smi")
    if program is None:
        return None
    # Drivers before 510 do not know compute_cap.
    for query in (f"{_SMI_QUERY},compute_cap", _SMI_QUERY):
        done = run_bounded([program, query, "--format=csv,noheader,nounits"], TIMEOUT_S)
        if done.timed_out:
            return _hung("nvidia-smi")
        if failure := failure_from_text(done.output):
            return failure, None
        if "No devices were found" in done.output:
            return Driver("working"), ()
        rows = re.findall(r"^(.+?), ([\d.]+), (\d*)[^,\n]*(?:, (\d+)\.(\d))?", done.output, re.M)
        if done.status == 0 and rows:
            gpus = (_gpu(r[0], int(r[3] + r[4] or 0) or None, int(r[2] or 0) or None) for r in rows)
            return Driver("working", rows[0][1]), tuple(gpus)
    return Driver("unknown", detail="nvidia-smi gave no answer that torchmend can read"), None


def _without_management_tools() -> Answer:
    signs = ["/dev/nvidiactl", "/dev/nvhost-ctrl", f"{_WSL_LIBRARIES}/libcuda.so.1"]
    if system := system32():
        signs = [os.path.join(system, "nvcuda.dll")]
    if any(map(os.path.exists, signs)):
        return Driver("unknown", detail="there is a driver, but neither NVML nor nvidia-smi"), None
    return Driver("absent"), None


def _gpu(name: str | None = None, sm: int | None = None, memory_mib: int | None = None) -> Gpu:
    known = gpu_named(name) if name and sm is None else None
    return Gpu(name or "NVIDIA GPU", known.sm if known else sm, memory_mib)
