from collections.abc import Iterator

from torchmend.diagnose.compilers import TRITON_FEATURES, compiling_triton
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def unspellable_path(snapshot: Snapshot) -> Iterator[Finding]:
    """TinyCC and ptxas see paths in the system's code page: only letters outside it stop them."""
    toolchain = snapshot.toolchain
    code_page = toolchain and toolchain.windows and toolchain.windows.code_page
    if not toolchain or not code_page or not snapshot.tritons:
        return
    move = r"Move the environment to a folder named in plain English letters, such as C:\ai."
    retemp = r"Make the folder C:\Temp, and set the variables TEMP and TMP to it."
    paths = {folder.path: retemp for folder in toolchain.folders if folder.role == "temp"}
    if compiling_triton(snapshot) and toolchain.triton_c and toolchain.triton_c.kind == "tcc":
        headers = snapshot.interpreter.headers
        paths[toolchain.triton_c.path] = paths[headers.include_dir if headers else ""] = move
    failing = {path: step for path, step in paths.items() if not _spellable(path, code_page)}
    if failing:
        yield Finding(
            "path-non-ascii",
            "warning",
            "Triton's compilers cannot read a folder's name",
            evidence=tuple(f"{path} has letters that {code_page} lacks" for path in failing),
            breaks=TRITON_FEATURES,
            fix=Fix("Use plainly named folders", steps=tuple(dict.fromkeys(failing.values()))),
            confidence="likely",
        )


def _spellable(path: str, code_page: str) -> bool:
    try:
        path.encode(code_page)
    except UnicodeEncodeError:
        return False
    except LookupError:
        pass
    return True


RULES = (unspellable_path,)
