"""Where applications keep their Python, and how they load their plug-ins."""

from dataclasses import field

from torchmend.knowledge.tables import rows, table
from torchmend.model.program import Program
from torchmend.model.record import record


@record
class Layout:
    environment: str
    source: str = ""
    name: str | None = None
    marker: str = ""


@record
class Setting:
    file: str
    key: str
    source: str
    program: str | None = None
    below: str = ""


@record
class Plugins:
    """How an application loads them. applications.toml describes the keys."""

    folders: tuple[str, ...] = ()
    entries: tuple[str, ...] = ()
    early_entries: tuple[str, ...] = ()
    single_files: bool = False
    on_path: bool = False
    folder_lists: tuple[str, ...] = ()
    disabled_suffix: str | None = None
    disabled_in: tuple[str, str] | None = None
    enabled_in: str | None = None
    defines: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    part_words: tuple[str, ...] = ()
    installer: str | None = None
    later_imports: bool = False


@record
class TrialStart:
    """How to start an application so that it loads everything and ends."""

    arguments: tuple[str, ...]
    without_gpu: tuple[str, ...] = ()
    options_file: str = ""  # an option below is given only if this file mentions it
    options: dict[str, str] = field(default_factory=dict)
    home_option: str = ""  # names the home, where the code lies elsewhere
    list_option: str = ""  # names one of the `folder_lists`, likewise


@record
class Application:
    name: str
    source: str
    plugins: Plugins = field(default_factory=Plugins)
    marker: str = ""
    near: tuple[str, ...] = ()
    host_kind: str | None = None
    homes: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    code_marker: str | None = None
    logs_if_apart: tuple[str, ...] = ()
    entry: str | None = None
    parts: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    requirements: str = "requirements.txt"
    modules: tuple[str, ...] = ()
    module_folders: tuple[str, ...] = ()
    path_first: tuple[str, ...] = ()
    path_last: tuple[str, ...] = ()
    update: str = ""
    trial_start: TrialStart | None = None


def disabled_suffix(plugin: Program) -> str | None:
    """What its application takes as the mark of a plug-in that is switched off."""
    own = (each for each in applications() if each.name == plugin.application)
    return next((each.plugins.disabled_suffix for each in own), None)


def applications() -> tuple[Application, ...]:
    return rows("applications", "application", Application)


def layouts() -> tuple[Layout, ...]:
    plain = map(Layout, table("applications")["folders"]["environments"])
    return (*rows("applications", "layout", Layout), *plain)


def settings() -> tuple[Setting, ...]:
    return rows("applications", "setting", Setting)


def search_patterns() -> list[str]:
    return list(table("applications")["folders"]["search"])


def log_patterns() -> list[str]:
    return list(table("applications")["folders"]["logs"])
