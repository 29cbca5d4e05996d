"""Loads the native modules of one package on paper, and judges what their failure means."""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from torchmend.knowledge.libraries import family_of, module_use
from torchmend.knowledge.stack import belongs_to_stack
from torchmend.model.environment import Distribution, Interpreter
from torchmend.model.fault import LoadFault, Need
from torchmend.model.requirements import split_requirement
from torchmend.model.versions import numbers
from torchmend.observe.native.faults import deleted_copy, describe
from torchmend.observe.native.library import Library
from torchmend.observe.native.process import AnyProcess, Problem
from torchmend.observe.native.references import Usage
from torchmend.observe.native.usage import PackageSource, module_name

# The modules of one wheel share a compiler and their libraries, so a few speak for all.
_SAMPLED_MODULES = 6
_MAX_MODULES = 200
_MAX_JUDGED_MODULES = 8
_PYTHON_TAG = re.compile(r"\.(?:cpython-|cp)3(\d+)t?-")
_PYTHON_MODULE = re.compile(r"\.(cpython-.*|abi3)\.so$|\.pyd$")


class Package:
    def __init__(self, distribution: Distribution, bare: AnyProcess, with_torch: AnyProcess):
        self.distribution = distribution
        self.name = distribution.name
        self.source = PackageSource(bare.site, bare.inventory, distribution)
        self.unknown_libraries: set[str] = set()
        self._inventory = bare.inventory
        self._site = bare.site
        self._open = bare.open
        self.candidates = self._candidates()
        in_stack = belongs_to_stack(distribution)
        self.modules = self._existing(self.candidates[:_SAMPLED_MODULES])
        if in_stack or any(module.links_to("torch", "cuda") for module in self.modules):
            self.modules = self._existing(self.candidates[:_MAX_MODULES])
        self.extensions = [module for module in self.modules if module.links_to("torch")]
        self.process = (with_torch if self.extensions or self.requires("torch") else bare).fork()

    def requires(self, name: str) -> bool:
        rows = map(split_requirement, self.distribution.requires)
        return any(required == name and "extra" not in rest for required, rest in rows)

    @cached_property
    def problems(self) -> dict[Library, list[Problem]]:
        """Of each module that does not load."""
        found = ((module, self.load(module, self.listed_need(module))) for module in self.modules)
        return {module: problems for module, problems in found if problems}

    def faults(self) -> Iterator[LoadFault]:
        for module, problems in list(self.problems.items())[:_MAX_JUDGED_MODULES]:
            peers = self.extensions if module in self.extensions else self.modules
            mostly = 2 * sum(peer in self.problems for peer in peers) >= len(peers)
            if need := self.need(module, problems, mostly_broken=mostly):
                for problem in problems:
                    if need == "import" or not self._lacks_unknown_library(problem):
                        yield self.describe(problem, module, need)

    def describe(self, problem: Problem, module: Library, need: Need) -> LoadFault:
        return describe(self.process, problem, self.name, module.path, need)

    def load(self, module: Library, need: Need | None) -> list[Problem]:
        """The problems that are certain, and that concern the stack."""
        problems = self.process.load(module.path, lambda name: self.fallback(name, need))
        return [problem for problem in problems if self._counts(problem, module, need)]

    def fallback(self, name: str, need: Need | None) -> str | None:
        """Packages preload libraries in endless ways, so a copy that they may reach is enough."""
        family = family_of(name)
        if own := self._inventory.copy_of(name, self.name):
            return own
        if family in ("vc-runtime", "c-runtime", "python"):
            return None
        copy = self._inventory.copy_of(name)
        if copy and not (family == "cuda" and self.extensions):
            return copy
        if family == "cuda":
            copy = copy or self.process.outside_copy(name)
        return copy if copy and (need == "gpu" or self.source.steers_loader) else None

    def need(self, module: Library, problems: list[Problem], *, mostly_broken: bool) -> Need | None:
        """What fails with the module; None if that is too little to mention."""
        if listed := self.listed_need(module):
            return listed
        is_extension = module in self.extensions
        usage = self.source.usage(module.path, is_torch_extension=is_extension)
        if usage is Usage.IMPORT or (usage is Usage.NONE and self._is_the_package(module)):
            return "import"
        if not mostly_broken:
            return None
        if usage is Usage.NONE:
            return "main" if is_extension and _PYTHON_MODULE.search(module.name) else None
        # The condition is often whether there is a GPU, which excuses absent libraries only.
        unfit = any(problem.kind != "missing" for problem in problems)
        decisive = usage is Usage.SUBMODULE or (usage is Usage.CONDITIONAL and unfit)
        return "main" if decisive else "feature"

    def _is_the_package(self, module: Library) -> bool:
        return module_name(self._site, module.path) == self.name.replace("-", "_")

    def listed_need(self, module: Library) -> Need | None:
        row = module_use(self.name, module.name)
        return row.need if row and row.need != "never" else None

    def _counts(self, problem: Problem, module: Library, need: Need | None) -> bool:
        family, name = family_of(problem.library), problem.library
        if problem.kind == "symbols":
            return family != "torch" or not self._defines_itself(problem)
        if problem.kind != "missing" or deleted_copy(self.process, name, self.name):
            return True
        if family in ("torch", "python"):
            return family == "python" or "torch" in self._site.installed
        if family in ("other", "c-runtime"):
            return self.process.knows_system and (
                need == "import" or (module in self.extensions and not self.source.steers_loader)
            )
        # No CUDA library lies in System32, and Python does not search PATH.
        is_settled = self._site.platform == "windows" and family == "cuda" and need != "gpu"
        if self.process.knows_system or (is_settled and not self.source.steers_loader):
            return True
        self.unknown_libraries.add(name)
        return False

    def _defines_itself(self, problem: Problem) -> bool:
        """Some packages add to torch's namespaces, in another library that they load first."""
        if self._site.platform == "windows":
            return False
        absent = {symbol.encode() for symbol in problem.lacking}
        return not absent.difference(*(module.exports or () for module in self.modules))

    def _lacks_unknown_library(self, problem: Problem) -> bool:
        return (
            problem.kind == "missing"
            and family_of(problem.library) in ("other", "c-runtime")
            and not deleted_copy(self.process, problem.library, self.name)
        )

    def _candidates(self) -> list[str]:
        """The files that Python code may load, the likeliest to matter first."""
        ranked = []
        for path in self._inventory.binaries[self.name]:
            folder, name = os.path.split(path)
            row = module_use(self.name, name)
            if _is_loadable(folder, name, self._site.interpreter) and (
                not row or row.need != "never"
            ):
                is_module = bool(_PYTHON_MODULE.search(name))
                ranked.append((row is None, not is_module, folder.count(os.sep), path))
        return [path for *_, path in sorted(ranked)]

    def _existing(self, paths: list[str]) -> list[Library]:
        """Absent files are left to the check of RECORD."""
        opened = (self._open(path) for path in paths)
        return [module for module in opened if module.size or module.damage]


def _is_loadable(folder: str, name: str, interpreter: Interpreter) -> bool:
    """Not a library that a wheel merely carries along, nor a module for another Python."""
    tag, minor = _PYTHON_TAG.search(name), numbers(interpreter.version)[1:2]
    return (
        name.endswith((".so", ".pyd", ".dll"))
        and not folder.endswith(".libs")
        and family_of(name) == "other"
        and not (tag and minor and (int(tag[1]),) != minor)
    )
