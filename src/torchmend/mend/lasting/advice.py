"""Tells the user what would take a change away again, and how to prevent that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from torchmend.diagnose.commands import command_for
from torchmend.mend.draft import Draft
from torchmend.mend.lasting.enforced import reversing_pins
from torchmend.mend.lasting.wishes import Wish, wishes_of
from torchmend.model.finding import CommandForm
from torchmend.model.plan import Outcome
from torchmend.observe.environment.project import Project, project_of

_IN_THE_PROJECT = "would take this change away. To keep it, run this in the project's folder"
_REVERSED_BY = {
    "uv": "The next `uv sync` or `uv run` would take this change away. To keep it, run this "
    "(another time, --allow-project-edit does that for you)",
    "Poetry": f"The next `poetry install` {_IN_THE_PROJECT}",
    "pixi": f"The next `pixi run` {_IN_THE_PROJECT}",
    "conda": "`conda install` or `conda env update` may replace these versions. Put them into your "
    "environment.yml, if you have one, and hold them with this",
}


def with_advice(outcome: Outcome, draft: Draft) -> Outcome:
    moved = {package.name: package.new for package in outcome.packages}
    notes = [
        f"{pin.launcher} will take this change away at the next start: {pin.path} asks for "
        f"{pin.name}{pin.specifier}. "
        + (
            f"Make that line {pin.name}=={moved[pin.name]}."
            if moved[pin.name]
            else "Delete that line."
        )
        for pin in reversing_pins(draft.snapshot, moved)
    ]
    advice = []
    project = project_of(draft.snapshot.interpreter)
    if project and (commands := list(_commands(project, list(wishes_of(draft, project)), draft))):
        lines = tuple(command_for(draft.snapshot, command) for command in commands)
        advice.append(CommandForm(_REVERSED_BY[project.tool], lines))
    return replace(outcome, notes=(*outcome.notes, *notes), advice=tuple(advice))


def _commands(project: Project, wishes: Sequence[Wish], draft: Draft) -> Iterator[list[str]]:
    gone = [wish.name for wish in wishes if wish.version is None]
    # What is new and only brought along follows by itself.
    kept = [w for w in wishes if w.version and (w.is_asked_for or not w.is_new)]
    indexes = {wish.index_name: wish.index for wish in kept if wish.index}
    if project.tool == "conda":
        prefix = draft.snapshot.interpreter.prefix or ""
        for wish in kept:
            pinned = f"{wish.name}=={(wish.version or '').partition('+')[0]}"
            yield ["conda", "config", "--prefix", prefix, "--append", "pinned_packages", pinned]
        return
    tool = project.tool.lower()
    options = {"uv": ["--project", project.folder or ""], "pixi": ["--pypi"]}.get(tool, [])
    if gone:
        yield [tool, "remove", *options, *gone]
    if tool == "poetry":
        yield from (
            [tool, "source", "add", "--priority=explicit", *pair] for pair in indexes.items()
        )
    for name in (*indexes, None):
        batch = [w.requirement for w in kept if (w.index_name if w.index else None) == name]
        source = {
            "uv": ["--index", f"{name}={indexes.get(name or '')}"],
            "poetry": ["--source", name or ""],
        }
        if batch:
            yield [tool, "add", *options, *(source.get(tool, []) if name else []), *batch]
