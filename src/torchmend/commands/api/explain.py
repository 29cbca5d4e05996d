"""Naming the cause of an error log."""

import os
from typing import cast, get_args

from torchmend.diagnose.log.engine import explain_log
from torchmend.diagnose.log.excerpt import excerpt_of_text
from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.finding import Diagnosis
from torchmend.model.machine import Machine
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.locate import default_candidates
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.snapshots import PathText, take_snapshot
from torchmend.observe.text.facts import prefixes_in
from torchmend.observe.text.log import Log


def explain(
    text: str,
    *,
    python: PathText | None = None,
    report: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
) -> Diagnosis:
    """Name the causes of an error log, the likeliest root cause first.

    Only the text is read, unless `python` names an environment or `report` holds a pasted package
    list to confirm against. `gpu`, `driver` and `platform` state facts that the log lacks. If the
    failure is not recognised, `unchecked` has an entry whose `what` is "the error".
    """
    snapshot = surroundings(python, None, gpu, driver, platform, report)
    return explain_log(Log(excerpt_of_text(text)), snapshot)


def surroundings(
    python: PathText | None,
    source: PathText | None,
    gpu: str | None,
    driver: str | None,
    platform: str | None,
    report: str | None = None,
) -> Snapshot:
    """What is known besides the log: an environment, a report, or only the stated facts."""
    if python is not None or source is not None or report is not None:
        return take_snapshot(python, source, gpu, driver, platform, report)
    if platform not in (None, *get_args(Platform)):
        raise InputError(f"The platform {platform!r} is none of {', '.join(get_args(Platform))}.")
    return Snapshot(
        origin="target",
        chosen_because="none, only the log",
        platform=cast(Platform | None, platform),
        machine=with_stated_facts(Machine(), gpu, driver),
    )


def current_python_in(log: Log) -> str | None:
    """The interpreter that `check` would pick, if the log's paths lead into its environment."""
    current = next(default_candidates(), None)
    if current is None:
        return None
    folder = os.path.dirname(current.executable)
    homes = {os.path.normcase(home) for home in (folder, os.path.dirname(folder))}
    named = (os.path.normcase(prefix) for prefix in prefixes_in(log.whole.text))
    # Every Linux has a /usr, so that path says nothing about which machine wrote the log.
    return current.executable if homes.intersection(named) - {"/usr", "/usr/local"} else None
