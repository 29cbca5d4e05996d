"""A load fault in words: the file, the library that is picked, whose it is, and what it lacks."""

from torchmend.model.fault import Copy, LoadFault
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers

# The ways of being found that a user can change, or would not expect.
_NOTABLE_ROUTES = {
    "LD_LIBRARY_PATH": "found through LD_LIBRARY_PATH",
    "LD_PRELOAD": "loaded through LD_PRELOAD",
    "the system": "the system's copy",
    "the program's folder": "beside the program, so it wins over the system's",
}


def named(snapshot: Snapshot, package: str) -> str:
    return f"{package} {snapshot.version_of(package) or ''}".strip()


def breaks(fault: LoadFault) -> str:
    if fault.kind == "numpy-1" and fault.package == "torch":
        return "every exchange of tensors with NumPy"
    if "cuda_linalg" in fault.module:
        return "torch.linalg on the GPU"
    return {
        "import": f"import {fault.import_name}",
        "main": f"the compiled code of {fault.package}",
        "gpu": f"{fault.package} on the GPU",
        "feature": f"an optional part of {fault.package}",
    }[fault.need]


def evidence(snapshot: Snapshot, fault: LoadFault) -> list[str]:
    lines = [_what_is_wrong(snapshot, fault)]
    if fault.kind == "symbols" and fault.readable and fault.readable[0] != fault.lacking[0]:
        lines.append(f"the linker's name for {fault.readable[0]} is {fault.lacking[0]}")
    if fault.kind == "symbols" and fault.family == "torch" and fault.detail:
        lines.append(f"it uses the other C++ ABI: this torch needs a {fault.detail} build")
    if fault.displaced:
        lines.append(f"it is picked before {_whose(snapshot, fault.displaced)}")
    if fault.picked and fault.picked.found_by == "host":
        lines.append(
            f"{snapshot.interpreter.host_program} loads this copy before Python starts, "
            "so a test with python.exe does not show the fault"
        )
    return lines


def newest(versions: tuple[str, ...]) -> str:
    """Of symbol versions such as "GLIBC_2.34"."""
    return max(versions, key=lambda version: numbers(version.rpartition("_")[2]), default="")


def _what_is_wrong(snapshot: Snapshot, fault: LoadFault) -> str:
    file, library = fault.needed_by, fault.library
    picked = _whose(snapshot, fault.picked) if fault.picked else library
    match fault.kind:
        case "missing":
            return f"{file} needs {library}, which is nowhere that the loader looks"
        case "deleted":
            return f"{file} needs {picked}, which has been deleted"
        case "damaged":
            return f"{picked} cannot be loaded: {fault.detail}"
        case "symbols" if fault.family == "torch" and snapshot.platform == "linux":
            # An ELF file does not say which of torch's libraries it expects a symbol from.
            return f"{file} needs {_symbols(fault)}, not in {picked} or torch's other libraries"
        case "symbols":
            return f"{file} needs {_symbols(fault)}, which {picked} does not export"
        case "versions":
            return f"{file} needs {newest(fault.lacking)}, which {picked} does not have"
        case "mutex":
            return f"{file} was built by Visual C++ {fault.detail}, whose mutexes crash {picked}"
        case "mixed":
            return f"{file} loads its other part from {picked}"
        case "numpy-1":
            return f"{file} was compiled against NumPy 1, and {named(snapshot, 'numpy')} refuses it"
        case "variant":
            why = f"{fault.detail} asks" if fault.detail else "torch's CUDA release calls"
            return f"{why} for {library}; {fault.package} has only {', '.join(fault.lacking)}"


def _symbols(fault: LoadFault) -> str:
    if not fault.readable:
        return "a function" if fault.count == 1 else f"{fault.count} functions"
    more = fault.count - len(fault.lacking)
    return ", ".join(dict.fromkeys(fault.readable)) + (f" and {more} more" if more else "")


def _whose(snapshot: Snapshot, copy: Copy) -> str:
    notes = [named(snapshot, owner) for owner in copy.owners]
    if copy.version and not copy.owners:
        notes.append(f"version {copy.version}")
    if copy.found_by in _NOTABLE_ROUTES:
        notes.append(_NOTABLE_ROUTES[copy.found_by])
    return f"{copy.path} ({', '.join(notes)})" if notes else copy.path
