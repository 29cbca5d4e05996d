"""Takes a snapshot of an environment on disk. None of its packages is run."""

import os
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Unchecked
from torchmend.model.machine import Machine
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.environment.distributions import read_distributions
from torchmend.observe.environment.integrity import collect_file_faults
from torchmend.observe.environment.interpreter import describe_interpreter, platform_of
from torchmend.observe.environment.journal import interrupted_change
from torchmend.observe.environment.launcher import is_active
from torchmend.observe.environment.locate import Located
from torchmend.observe.environment.machine import collect_machine, vc_runtimes
from torchmend.observe.environment.search_path import with_search_path
from torchmend.observe.environment.shadows import collect_shadows
from torchmend.observe.environment.torch_build import read_torch_build
from torchmend.observe.imports.collect import collect_imports, screen_imports, with_suspects
from torchmend.observe.limits import analysis_limits
from torchmend.observe.native.collect import collect_native
from torchmend.observe.programs.collect import collect_programs
from torchmend.observe.programs.discovery import find_programs
from torchmend.observe.programs.homes import find_home, with_host_path
from torchmend.observe.second_core import SecondCore
from torchmend.observe.site import Site
from torchmend.system import log
from torchmend.system.files import FileView
from torchmend.system.host import host_platform, user_shell

T = TypeVar("T")
_VARIABLES = re.compile(
    r"PATH|LD_LIBRARY_PATH|LD_PRELOAD|CC|CXX|INCLUDE|MAX_JOBS|BNB_CUDA_VERSION|NVIDIA_VISIBLE_DEVICES"
    r"|WINEDLLOVERRIDES"
    r"|PYTHON(PATH|HOME|USERBASE|NOUSERSITE|UTF8)|(CUDA|CUDNN|TRITON|TORCH|TORCHINDUCTOR|PYTORCH)_.*"
)


def open_site(located: Located, view: FileView | None = None) -> Site:
    return _open(located, view or FileView())[0]


def packages_of(site: Site, because: str = "") -> Snapshot:
    """A snapshot of the interpreter and its packages alone, without the analyses."""
    bare = Snapshot("files", because, site.platform, interpreter=site.interpreter)
    return replace(bare, foreign=site.foreign, distributions=site.distributions, torch=site.torch)


def collect(
    located: Located, view: FileView | None = None, machine: Machine | None = None
) -> Snapshot:
    """`machine` saves asking the driver again."""
    foreign = platform_of(located.executable) != host_platform()
    answers = [machine or Machine()]
    # The driver can take longer to answer than the files take to read.
    asking = threading.Thread(target=lambda: answers.append(collect_machine()), daemon=True)
    if machine is None and not foreign:
        asking.start()
    site, reasons = _open(located, view or FileView())
    with analysis_limits():
        snapshot = _examine(site, reasons)
    if asking.ident:
        asking.join()
    runtimes = tuple(vc_runtimes(site)) if site.platform == "windows" else None
    machine = replace(answers[-1], vc_runtimes=runtimes)
    return replace(snapshot, chosen_because=located.because, machine=machine)


def _open(located: Located, view: FileView) -> tuple[Site, dict[str, str]]:
    log.debug("looking at %s (%s)", located.executable, located.because)
    platform = platform_of(located.executable)
    foreign = platform != host_platform()
    variables = {} if foreign else {k: v for k, v in os.environ.items() if _VARIABLES.fullmatch(k)}
    described = describe_interpreter(located, view)
    interpreter, reasons = with_search_path(described, platform, variables, view)
    home = find_home(interpreter, located.program)
    interpreter = with_host_path(interpreter, home)
    distributions = read_distributions(interpreter, view)
    torch = next((found for found in distributions if found.name == "torch"), None)
    build = read_torch_build(torch, interpreter, platform, view) if torch else None
    facts = interpreter, distributions, build, variables
    return Site(view, platform, foreign, *facts, home, located.program), reasons


def _examine(site: Site, reasons: dict[str, str]) -> Snapshot:
    unchecked = []

    def attempt(what: str, analysis: Callable[[], T]) -> T | None:
        """Files can be damaged in ways nobody foresaw; that must not cost the other findings."""
        log.debug("analysing the %s", what)
        try:
            return analysis()
        except TorchmendError:
            raise
        except Exception as error:
            if os.environ.get("TORCHMEND_DEBUG"):
                raise
            unchecked.append(Unchecked(what, f"the analysis failed with {error!r:.120}"))
            return None

    programs = None
    if found := attempt("programs", lambda: find_programs(site)):
        # The programs are the longest job, and need the native faults; the helper does the rest.
        with SecondCore(site, collect_imports, collect_file_faults) as helper:
            native = attempt("native libraries", lambda: collect_native(site))
            programs = attempt("programs", lambda: collect_programs(site, found, native, helper))
            file_faults = attempt("installed files", lambda: helper.result(collect_file_faults))
            imports = attempt("imports", lambda: helper.result(collect_imports))
        toolchain = attempt("compilers", lambda: collect_toolchain(site))
    else:
        with SecondCore(site, screen_imports, collect_native, collect_file_faults) as helper:
            imports = attempt("imports", lambda: collect_imports(site, helper))
            toolchain = attempt("compilers", lambda: collect_toolchain(site))
            file_faults = attempt("installed files", lambda: helper.result(collect_file_faults))
            native = attempt("native libraries", lambda: helper.result(collect_native))
        if first := imports:
            imports = attempt("imports", lambda: with_suspects(site, first, native)) or first
    interpreter = site.interpreter
    snapshot = Snapshot(
        platform=site.platform,
        foreign=site.foreign,
        shell=None if site.foreign else user_shell(),
        interpreter=interpreter,
        distributions=site.distributions,
        torch=site.torch,
        variables=None if site.foreign else site.variables,
        file_faults=file_faults or (),
        shadows=tuple(collect_shadows(site, reasons)),
        native=native,
        imports=imports,
        programs=programs or (),
        toolchain=toolchain,
        no_compiler_hook=_has_no_compiler_hook(site),
        interrupted_change=interpreter.prefix and interrupted_change(site.view, interpreter.prefix),
    )
    return replace(snapshot, unchecked=tuple(unchecked))


def _has_no_compiler_hook(site: Site) -> bool:
    triton = next(filter(None, map(site.installed.get, TRITON_DISTRIBUTIONS)), None)
    return is_active(site.interpreter.search_path, triton.version if triton else None, site.view)
