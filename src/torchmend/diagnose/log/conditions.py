"""The conditions of signatures that a phrase cannot state."""

import itertools
import re
import sys
from collections.abc import Callable

from torchmend.diagnose.log.occurrence import (
    PUBLISHED_PROGRAM,
    Occurrence,
    distribution_of,
    is_known_package,
)
from torchmend.knowledge.history import (
    class_key,
    namesake_of,
    packages_with,
)
from torchmend.knowledge.imports import suppliers_of
from torchmend.knowledge.recipes import recipe_for
from torchmend.knowledge.signatures import module_owners
from torchmend.knowledge.stack import is_stack
from torchmend.model.fault import OF_A_CALL
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS
from torchmend.model.versions import normalize_name
from torchmend.observe.text.plugins import name_of, plugin_folder
from torchmend.observe.text.tracebacks import Frame, asking_frames

# MAX_PATH is 260, a folder may have only 248, and people shorten their user name in a paste.
_LONG_PATH = 235
_SHORT_PASTE = 6  # lines
_PATH = re.compile(r"(?:[A-Za-z]:|[\w.])[\\/][^'\"\n]{1,600}")
_NON_ASCII_FOLDER = re.compile(
    r"[\\/][^\\/'\"\s:]{0,60}(?:[^\x00-\x7f]|\\x[89a-f][\da-f]|\?\?)[^\\/'\":]{0,60}[\\/]"
)
_TORCH_OR_ITS_OUTPUT = re.compile(r"(?:^|[\\/])torch(?:[\\/]|_(?:inductor|dynamo)|inductor_)")
_COMPILERS = re.compile(r"[\\/](?:triton|_inductor)[\\/]|cpp_extension")
_MACHINERY = re.compile(r"_inductor|_dynamo|cpp_extension|_ops\.py|[\\/](?:cuda|backends)[\\/]")
_DRIVES_TRITON = re.compile(r"(?:_inductor|_higher_order_ops|torch[\\/]+utils).*triton\w*\.py$")
_LISTED_TRITON = re.compile(r"(?m)^(?:\[\w+\] )?((?:pytorch-)?triton(?:-windows)?)(?: |==)\d\.")
_BUILDS_C = re.compile(r"(?:build|windows_utils|driver|cache)\.py$")
_BASIC_LIBRARIES = ("torch", "torchvision", "numpy", "pandas", "PIL", "einops")
_CALLS_THROUGH = re.compile(r"torch[\\/].*(?:modules[\\/]+module|_contextlib)\.py")
_COMFY_CORE = re.compile(r"(?i:comfyui)[\\/]+comfy[\\/]")
_MODULE_FILE = re.compile(r"from '?[\w.]+'?\s\(([^()\n]{0,400}[\\/][^\n]{1,200}?\.py)\)")
_RAISED = re.compile(r"Error\b|Exception")
_KERNEL = re.compile(r"\b(?:_C|_backend|kernels|\w*_cuda|\w*_ext)\.[\w.]+\(")
_BARE_KEY = re.compile(r"(?m).{1,120}:\s+(?:\[\w+\]\s+)*'[\w.]+'$")  # how a KeyError is printed
_ABSENT_SOURCE = re.compile(r"directory: '[^']{1,500}\.py'")
_EXTENSION_MODULE = re.compile(r"^_?C\b|^_C_|cuda|_ext|_ops|kernel|torch|raster", re.IGNORECASE)


def _is_a_known_module(name: str) -> bool:
    return name in sys.stdlib_module_names or bool(suppliers_of(name) or namesake_of(name))


def _is_the_plugins_own(seen: Occurrence) -> bool:
    """ComfyUI names a node's modules by its folder, or by its whole path."""
    if not seen.fault or seen.fault.user_kind != "plugin":
        return False
    named = seen.message.partition("o module named")[2]
    is_relative = seen.frames[-1].source.startswith("from .")
    return is_relative or f"{seen.fault.user}." in named.partition("\n")[0]


def _came_or_went(seen: Occurrence) -> bool:
    fault, place = seen.fault, _MODULE_FILE.search(seen.message)
    if not fault or (place and "-packages" not in place[1]) or not (span := seen.span):
        return False
    if span.package in TRITON_DISTRIBUTIONS and (fault.user == "torch" or not fault.file):
        return False  # it is torch that decides which Triton is right
    # A package that lacks a part of itself is damaged, or was given an object made elsewhere.
    is_its_own = fault.user == span.package and not span.is_expected
    return not is_its_own or fault.lack in (*OF_A_CALL, "model-type")


def _lies_in_own_module(seen: Occurrence) -> bool:
    place = _MODULE_FILE.search(seen.message)
    if not place or "-packages" in place[1] or Frame(place[1], 0, False).is_standard_library:
        return False
    return not _names_a_known_package(seen)


def _is_asked_of_the_host_by_a_plugin(seen: Occurrence) -> bool:
    of_the_host = _lies_in_own_module(seen) and not plugin_folder(seen.message)
    return _lies_in_a_plugin(seen) and of_the_host


def _lies_in_a_checkout_by_pip(seen: Occurrence) -> bool:
    """`pip install -e git+...` puts a package into src/NAME."""
    place, name = _MODULE_FILE.search(seen.message), re.escape(seen.values["provider"])
    return bool(
        place and re.search(rf"/src/{name}/.*{name}/", normalize_name(place[1]).replace("\\", "/"))
    )


def _names_a_known_package(seen: Occurrence) -> bool:
    module = seen.values["module"]
    top = module.partition(".")[0]
    if top == "google":  # many packages share it
        return module.startswith("google.protobuf")
    return is_stack(distribution_of(top)) or bool(packages_with(top))


def _has_long_path(seen: Occurrence) -> bool:
    paths = _PATH.findall(seen.message.replace("\\\\", "\\"))
    return any(len(path) >= _LONG_PATH and path.count(" ") < 8 for path in paths)


def _has_non_ascii_path(seen: Occurrence) -> bool:
    found = _NON_ASCII_FOLDER.search(seen.message)
    return bool(found and (seen.snapshot.platform == "windows" or "\\" in found[0]))


def _runs_in_non_ascii_folder(seen: Occurrence) -> bool:
    near = seen.log.near(seen.position, seen.position)
    return bool(_NON_ASCII_FOLDER.search(near.text))


def _names_a_stray_module(seen: Occurrence) -> bool:
    """Whether a file outside site-packages bears the name of the module that failed."""
    name = re.escape(seen.values["module"].partition(".")[0])
    stray = re.compile(rf"(?:^|[\\/]){name}(?:\.py|[\\/]+(?:_C[\\/]+)?_*init_*\.py)\b")
    places = [*re.findall(r"\(([^()]{1,500})\)", seen.message), *(f.path for f in seen.frames)]
    own = (p for p in places if "-packages" not in p and not Frame(p, 0, False).is_standard_library)
    top = seen.values["module"].partition(".")[0]
    is_taken = (
        top in sys.stdlib_module_names or top in ("cv2", "cuda") or _names_a_known_package(seen)
    )
    return is_taken and any(map(stray.search, own))


def _mixes_python_versions(seen: Occurrence) -> bool:
    places = (frame.path for frame in seen.frames if frame.package)
    found = (re.search(r"python ?3\.?(\d{1,2})[\\/]", place, re.IGNORECASE) for place in places)
    return len({version[1] for version in found if version}) > 1


def _lists_two_tritons(seen: Occurrence) -> bool:
    return len(set(_LISTED_TRITON.findall(seen.log.whole.lowered))) > 1


def _raised_by_own_code(seen: Occurrence) -> bool:
    """Whether the innermost frame is the application's, and nothing was being imported."""
    frames = [frame for frame in seen.frames if not frame.is_standard_library]
    if not frames or frames[-1].package or frames[-1].path.endswith("setup.py"):
        return False
    return not any("importlib" in frame.path for frame in seen.frames[-3:])


def _imported_by_own_code(seen: Occurrence) -> bool:
    """A paste may stop at a frame of the program that only leads to the failure."""
    return _raised_by_own_code(seen) and not seen.frames[-1].path.endswith("execution.py")


def _raised_by_a_package(seen: Occurrence) -> bool:
    return bool(seen.frames and seen.frames[-1].package)


def _misuses_a_library(seen: Occurrence) -> bool:
    """Whether the application called torch or NumPy itself, and that refused the call."""
    frames = [frame for frame in seen.frames if not frame.is_standard_library]
    inner = list(itertools.takewhile(lambda frame: frame.package, reversed(frames)))
    only_basics = all(frame.package in _BASIC_LIBRARIES for frame in inner)
    plain = not any(frame.at_import or _MACHINERY.search(frame.path) for frame in inner)
    return 0 < len(inner) < len(frames) and only_basics and plain


def _lies_between_inductor_and_triton(seen: Occurrence) -> bool:
    """Whether the failing call is one of those by which torch drives Triton."""
    paths = [frame.path for frame in seen.frames if not frame.is_standard_library]
    return any(map(_DRIVES_TRITON.search, paths[-3:])) and not _BUILDS_C.search(paths[-1])


def _names_a_part(seen: Occurrence) -> bool:
    """Whether the package is there, and only something in it is missing."""
    return "name" in seen.values or "." in seen.values["module"]


def _raised_for_torch(seen: Occurrence) -> bool:
    if not _names_a_part(seen):
        return False
    if seen.frames and _TORCH_OR_ITS_OUTPUT.search(seen.frames[-1].path):
        return True
    near = seen.log.near(seen.position, seen.position)
    return not seen.frames and near.contains_any(("inductor raised", "InductorError"))


def _raised_by_provider(seen: Occurrence) -> bool:
    """Whether a package failed to import a part of itself."""
    frames = [frame for frame in seen.frames if not frame.is_standard_library]
    top = seen.values["module"].partition(".")[0]
    return bool(frames) and frames[-1].package == top and frames[-1].at_import


def _is_torch_extension(seen: Occurrence) -> bool:
    owner = seen.values.get("owner", "")
    known = is_stack(owner) or owner in module_owners().values()
    return known or bool(_EXTENSION_MODULE.search(seen.values.get("module", "")))


def _calls_its_own_kernel(seen: Occurrence) -> bool:
    is_extension = _raised_by_a_package(seen) and seen.frames[-1].package != "torch"
    return is_extension and bool(_KERNEL.search(seen.frames[-1].source))


def _raised_while_importing(seen: Occurrence) -> bool:
    frames = [frame for frame in seen.frames if not frame.is_standard_library]
    return any(frame.party and frame.at_import for frame in frames[-3:])


def _raised_in_ordinary_work(seen: Occurrence) -> bool:
    """While packages load or compile, a commonplace exception may well be their own fault."""
    compiling = any(_COMPILERS.search(frame.path) for frame in seen.frames[-3:])
    return not compiling and not _raised_while_importing(seen)


def _is_said_to_be_installed(seen: Occurrence) -> bool:
    provider, snapshot = seen.values.get("provider"), seen.snapshot
    return provider in snapshot.installed or (provider == "triton" and bool(snapshot.tritons))


def _starts_a_program(seen: Occurrence) -> bool:
    return bool(seen.frames) and seen.frames[-1].path.endswith("subprocess.py")


def _lies_between_comfyui_and_a_node(seen: Occurrence) -> bool:
    """Whether one of the two was called by the other, and failed with no package between."""
    paths = [frame.path for frame in seen.frames if not frame.is_standard_library]
    own = [path for path in paths if not _CALLS_THROUGH.search(path)][-4:]
    if not own or "-packages" in own[-1]:
        return False
    in_core = [bool(_COMFY_CORE.search(path)) and "custom_nodes" not in path for path in own]
    return any(in_core) and any("custom_nodes" in path for path in own)


def _asks_for_a_package(seen: Occurrence) -> bool:
    """In a warning, such advice is about an extra that the program does without."""
    log, position = seen.log, seen.position
    is_all = len(log.lines) <= _SHORT_PASTE and not (log.tracebacks or log.is_warning(position))
    is_raised = _RAISED.search(seen.message) or log.traceback_at(position)
    return bool(is_raised or is_all) and is_known_package(seen.values["provider"])


def _names_an_installed_package(seen: Occurrence) -> bool:
    """Not a folder of the program: it is a known package, or a package asks for it."""
    return is_known_package(seen.values["provider"]) or _raised_by_a_package(seen)


def _names_a_folder_of_the_program(seen: Occurrence) -> bool:
    top = re.escape(seen.values["module"].partition(".")[0])
    own = (frame.path for frame in seen.frames[-3:] if not frame.package)
    return any(re.search(rf"(?i)(?:^|[\\/_-]){top}(?:[\\/]|-pack|-main)", path) for path in own)


def _lies_in_the_same_plugin(seen: Occurrence) -> bool:
    asker = plugin_folder(seen.frames[-1].path) if seen.frames else None
    return bool(asker and re.search(rf"[\\/]{re.escape(name_of(asker))}[\\/]", seen.message))


def _lies_in_a_plugin(seen: Occurrence) -> bool:
    asking = asking_frames(seen.frames)
    return bool(asking and plugin_folder(asking[-1].path))


def _lies_in_another_plugin(seen: Occurrence) -> bool:
    place = _MODULE_FILE.search(seen.message)
    is_bare = bool(place and plugin_folder(place[1])) and "." not in seen.values["module"]
    return is_bare and _lies_in_a_plugin(seen) and not _lies_in_the_same_plugin(seen)


def _is_no_librarys_call(seen: Occurrence) -> bool:
    """Whether a method or an inner function refuses a call, and no known library has it."""
    owner, dot, method = (seen.fault.module if seen.fault else "").partition(".")
    is_private = re.match(r"_[a-z]", method) or (seen.fault and seen.fault.name.startswith("_"))
    is_foreign = dot and not packages_with(class_key(owner)) and not is_private
    return not seen.frames and bool(is_foreign or "<locals>" in seen.message)


def _lies_in_a_models_own_code(seen: Occurrence) -> bool:
    paths = [frame.path for frame in seen.frames if not _CALLS_THROUGH.search(frame.path)]
    return any("transformers_modules" in path for path in paths[-3:])


def _is_raised_by_a_published_program(seen: Occurrence) -> bool:
    """Unlike one's own script, it has run for others, with other packages."""
    return _raised_by_own_code(seen) and bool(PUBLISHED_PROGRAM.search(seen.frames[-1].path))


def _is_between_packages_as_they_load(seen: Occurrence) -> bool:
    frames = [frame for frame in seen.frames if frame.party]
    importer = next((frame for frame in reversed(frames) if frame.at_import), None)
    return importer is not None and frames[-1].party not in (importer.party, "torch", "triton")


CONDITIONS: dict[str, Callable[[Occurrence], bool]] = {
    "long-path": _has_long_path,
    "non-ascii-path": _has_non_ascii_path,
    "non-ascii-folder": _runs_in_non_ascii_folder,
    "stray-module": _names_a_stray_module,
    "two-pythons": _mixes_python_versions,
    "two-tritons": _lists_two_tritons,
    "own-code": _raised_by_own_code,
    "outside-own-code": lambda seen: not _raised_by_own_code(seen),
    "misuse": _misuses_a_library,
    "inductor-to-triton": _lies_between_inductor_and_triton,
    "importing": _raised_while_importing,
    "ordinary-work": _raised_in_ordinary_work,
    "names-a-part": _names_a_part,
    "of-an-installed-package": _names_an_installed_package,
    "of-a-folder-of-the-program": _names_a_folder_of_the_program,
    "of-the-same-plugin": _lies_in_the_same_plugin,
    "of-another-plugin": _lies_in_another_plugin,
    "in-a-plugin": _lies_in_a_plugin,
    "has-a-recipe": lambda seen: bool(recipe_for(seen.values["module"])),
    "of-a-checked-out-package": _lies_in_a_checkout_by_pip,
    "raised-for-torch": _raised_for_torch,
    "raised-by-provider": _raised_by_provider,
    "starts-a-program": _starts_a_program,
    "between-comfyui-and-a-node": _lies_between_comfyui_and_a_node,
    "came-or-went": _came_or_went,
    "demands-a-range": lambda seen: bool(seen.demand),
    "plugins-own-module": _is_the_plugins_own,
    "plugin-asks-its-host": _is_asked_of_the_host_by_a_plugin,
    "names-a-module": lambda seen: _is_a_known_module(seen.values["name"]),
    "misspelt": lambda seen: bool(seen.meant),
    "own-module": _lies_in_own_module,
    "part-of-a-known-package": lambda seen: _names_a_part(seen) and _names_a_known_package(seen),
    "not-raised-by-own-code": lambda seen: not (_imported_by_own_code(seen) and seen.span),
    "outside-any-package": lambda seen: not _raised_by_a_package(seen),
    "raised-by-a-published-program": _is_raised_by_a_published_program,
    "one-package-loads-another": _is_between_packages_as_they_load,
    "asks-for-a-package": _asks_for_a_package,
    "call-of-no-library": _is_no_librarys_call,
    "in-a-models-own-code": _lies_in_a_models_own_code,
    "calls-its-own-kernel": _calls_its_own_kernel,
    "prints-only-a-key": lambda seen: bool(_BARE_KEY.match(seen.log.whole.text, seen.position)),
    "lacks-a-source-file": lambda seen: bool(_ABSENT_SOURCE.search(seen.message)),
    "no-frames": lambda seen: not seen.frames,
    "raised-by-a-package": _raised_by_a_package,
    "torch-extension": _is_torch_extension,
    "said-to-be-installed": _is_said_to_be_installed,
}
