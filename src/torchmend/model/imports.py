"""What the import analysis found."""

from torchmend.model.fault import Fault, Feature, Lack, LoadFault, UserKind
from torchmend.model.finding import Unchecked
from torchmend.model.record import record


@record
class ImportStep:
    """One line of source that an import passes through."""

    package: str  # the distribution that owns the file
    file: str  # relative to site-packages, where it lies in there
    line: int


@record
class Route:
    """How a feature comes to run a line."""

    feature: str  # such as "import torchao" or "torch.compile"
    steps: tuple[ImportStep, ...]  # the last is that line
    module: str = ""  # the one that the feature imports

    @property
    def crossings(self) -> tuple[ImportStep, ...]:
        """The last step in each package."""
        following = (*(step.package for step in self.steps[1:]), None)
        pairs = zip(self.steps, following, strict=True)
        return tuple(step for step, package in pairs if step.package != package)

    def describe(self) -> str:
        places = " -> ".join(f"{step.file}:{step.line}" for step in self.crossings)
        return f"{self.feature}: {places}"


@record
class ImportFailure:
    """A line that is certain to run and to raise, with nothing to catch it."""

    lack: Lack
    module: str  # the module that is missing, or that lacks the name
    routes: tuple[Route, ...]  # one for each feature that fails, the shortest first
    name: str = ""  # the missing name, or the specifier that a version check demands
    provider: str | None = None  # the distribution that lacks it, or whose version is refused
    by_attribute: bool = False  # written `module.name`, not `from module import name`
    load: LoadFault | None = None  # why the module, which is compiled, does not load
    user_kind: UserKind = "distribution"  # of the package of its last step

    @property
    def place(self) -> ImportStep:
        return self.routes[0].steps[-1]

    @property
    def fault(self) -> Fault:
        if self.load:
            return self.load.fault
        lack, place = "attribute" if self.by_attribute else self.lack, self.place
        user, file = place.package, place.file
        via = tuple(dict.fromkeys(step.package for step in reversed(self.routes[0].steps)))
        return Fault(
            lack, self.module, self.name, user, self.provider, file, self.user_kind, place.line, via
        )

    @property
    def breaks(self) -> tuple[str, ...]:
        return tuple(route.feature for route in self.routes)

    @property
    def broken(self) -> tuple[Feature, ...]:
        return tuple(Feature(route.feature, route.module) for route in self.routes if route.module)


@record
class ImportReport:
    """The outcome of following the stack's imports on paper."""

    failures: tuple[ImportFailure, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    followed: tuple[str, ...] = ()  # the distributions whose sources were followed


@record
class Requirer:
    package: str
    requirement: str  # as its metadata has it, without the marker
    extras: tuple[str, ...] = ()  # empty if it is required in any case


@record
class Importer:
    """A package whose own files import the one asked about."""

    package: str
    required: tuple[Route, ...] = ()  # these fail without it
    optional: tuple[Route, ...] = ()  # these run at import, and cope without it
    elsewhere: tuple[ImportStep, ...] = ()  # lines that no followed import is certain to run


@record
class Usage:
    """Who depends on a package, and what it takes to do without it."""

    name: str
    modules: tuple[str, ...]
    installed: tuple[str, ...]  # the distributions that supply it
    importers: tuple[Importer, ...] = ()
    required_by: tuple[Requirer, ...] = ()
    remove: tuple[str, ...] = ()  # with these gone too, nothing needs it; empty if not advised
    obstacles: tuple[str, ...] = ()  # why doing without it is not advised
    programs: tuple[str, ...] = ()  # the applications and plug-ins that use it
