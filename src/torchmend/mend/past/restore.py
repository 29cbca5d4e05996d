"""Returns an environment to an earlier state, as one change."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchmend.diagnose.commands import command_for
from torchmend.diagnose.engine import diagnose
from torchmend.index.packages import PackageIndex
from torchmend.mend.change import carry_out, recovered
from torchmend.mend.draft import Draft, Task
from torchmend.mend.judge import Judge, open_judge
from torchmend.mend.options import Dialogue, Options
from torchmend.mend.past.exact import Reverter, is_withdrawn, obstacle, pin_for
from torchmend.mend.past.lists import state_in_file
from torchmend.mend.past.states import STAND_IN, key_of, note, noted_states
from torchmend.mend.search import Search
from torchmend.mend.trials import new_errors
from torchmend.model.change import PackageChange
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.finding import CommandForm, Finding
from torchmend.model.plan import Outcome, Plan, Request
from torchmend.model.snapshot import Snapshot
from torchmend.model.state import State
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located
from torchmend.observe.programs.revisions import is_commit


def run_restore(located: Located, to: str | None, options: Options, dialogue: Dialogue) -> Outcome:
    snapshot = collect(located)
    dialogue.begin(snapshot)
    named = _named_state(to, snapshot) if to is not None else None
    snapshot = snapshot if options.dry_run else recovered(located, snapshot, dialogue)
    start = Draft(snapshot, diagnose(snapshot))
    now = note(snapshot, start.diagnosis)
    state = named or _last_good(snapshot, now)
    # A list from elsewhere says nothing of what cannot be installed from a list.
    changes = [
        c
        for c in state.changes_to(now)
        if c.old or not (state.source and obstacle(c.name, state, snapshot))
    ]
    settings = options.index_settings(snapshot)
    missing = _out_of_reach(changes, state, PackageIndex(snapshot, settings, Path()))
    possible = [change for change in changes if change.name not in missing]
    plan = Plan(
        tuple(pin_for(change.name, state) for change in possible if change.old),
        tuple(change.name for change in possible if not change.old),
    )
    summary = f"Restore {_title(state)}"
    expected = set(now.errors or ()) if state.errors is None else state.problems

    def is_unexpected(finding: Finding) -> bool:
        return finding.severity == "error" and key_of(finding) not in expected

    outcome = Outcome("planned", plan)
    if plan.empty:
        outcome = Outcome(
            "unchanged", remaining=tuple(filter(is_unexpected, start.diagnosis.errors))
        )
    if possible and not options.dry_run:
        for news in (f"{summary}.", *_missing_notes(missing, state)):
            dialogue.say(news)
        if not dialogue.may_download(outcome):
            return replace(outcome, status="declined", problem="Nothing was changed.")
        requests = [Request(change.name) for change in possible]
        whole = replace(options, allow_breaking=True)
        task = Task(
            located,
            start,
            whole,
            settings,
            is_unexpected,
            state.is_good,
            requests=requests,
            summary=summary,
            command="restore",
        )
        with open_judge(start, options, dialogue) as judge:
            propose = partial(_propose, state, possible, missing, judge, options.allow_breaking)
            outcome = carry_out(task, propose, judge, dialogue)
    notes = [f"This is {_title(state)}."] if possible and options.dry_run else []
    notes += _beyond_packages(state, now)
    problem = " ".join(filter(None, (*_missing_notes(missing, state), outcome.problem))) or None
    return replace(
        outcome,
        problem=problem,
        notes=(*outcome.notes, *notes),
        advice=outcome.advice + _checkouts(state, now, snapshot),
    )


def _named_state(to: str, snapshot: Snapshot) -> State:
    if not to.isdecimal() or os.path.isfile(to):
        return state_in_file(to, snapshot)
    for state in noted_states(snapshot):
        if state.number == int(to):
            return state
    raise InputError(f"There is no state {to}. `torchmend history` lists the states.")


def _last_good(snapshot: Snapshot, now: State) -> State:
    """That `check` finds no error does not show that it works, and the user says it does not."""
    others = [state for state in noted_states(snapshot) if state.number != now.number]
    examined = [state for state in others if state.errors is not None]
    # An environment may have had an error all along, such as one plug-in that never loaded.
    choices = [state for state in examined if state.problems < now.problems]
    if now.made_by == "restore" or (now.is_good and now.runs):
        return next(iter(choices), now)
    choices += [state for state in examined if state.is_good and _differs(state, now)]
    choices += [state for state in others if state.source and _differs(state, now)]
    if choices:
        return choices[0]
    if now.is_good:
        return now
    raise TorchmendError(
        "torchmend has seen no better state of this environment. `torchmend fix` mends it without "
        "one; `torchmend restore --to FILE` takes a saved report or the output of `pip freeze`."
    )


def _differs(state: State, now: State) -> bool:
    return bool(state.changes_to(now) or state.plugin_changes_to(now))


def _title(state: State) -> str:
    if not state.number:
        return f"the packages of {state.source}"
    return (
        f"state {state.number}, of {state.last_seen[:10]} ({state.source or state.summary.verdict})"
    )


def _out_of_reach(
    changes: Sequence[PackageChange], state: State, index: PackageIndex
) -> dict[str, str]:
    missing = {c.name: why for c in changes if (why := obstacle(c.name, state, index.target))}
    wanted = [
        c.name
        for c in changes
        if c.old and c.name not in missing and state.builds.get(c.name) != STAND_IN
    ]
    pins = [pin_for(name, state) for name in wanted]
    with index.reading_ahead():
        for pin in pins:
            index.ahead(partial(is_withdrawn, pin, index))
        gone = [pin.name for pin in pins if is_withdrawn(pin, index)]
    return missing | dict.fromkeys(gone, "the package index does not have it for this Python")


def _missing_notes(missing: dict[str, str], state: State) -> list[str]:
    return [
        f"{name} {state.versions[name]} can no longer be had: {why}."
        if name in state.versions
        else f"{name} stays: {why}."
        for name, why in missing.items()
    ]


def _propose(
    state: State,
    changes: Sequence[PackageChange],
    missing: dict[str, str],
    judge: Judge | None,
    allow_breaking: bool,
    search: Search,
    draft: Draft,
    obstacles: list[TorchmendError],
) -> Draft:
    """The whole state is what the user asked for; a part of it must lose nothing."""
    if draft.key:
        return draft
    reverter = Reverter(search.rehearsal, state)
    result = reverter.reverted(draft, changes)
    late = _missing_notes(reverter.unavailable, state)
    missing.update(reverter.unavailable)
    for news in late:
        search.rehearsal.dialogue.say(news)
    if missing and result.key and not allow_breaking:
        lost = [error.title for error in new_errors(result, draft)]
        lost = lost or [f'"{step.title}" fails' for step in (judge.losses(result) if judge else ())]
        if lost:
            obstacles.append(
                TorchmendError(f"With the rest alone: {lost[0]}. --allow-breaking accepts that.")
            )
            return draft
    return result if result.key else draft


def _checkouts(state: State, now: State, snapshot: Snapshot) -> tuple[CommandForm, ...]:
    """A plug-in's folder may hold the user's own edits, so git is left to them."""
    then = {name.lower(): revision for name, revision in state.plugins.items()}
    commands = [
        command_for(snapshot, ["git", "-C", program.path, "checkout", then[change.name.lower()]])
        for change in state.plugin_changes_to(now)
        if (program := snapshot.program(change.name))
        and is_commit(then.get(change.name.lower(), ""))
    ]
    label = "torchmend restores only packages. These commands take the code back too"
    return (CommandForm(label, tuple(commands)),) if commands else ()


def _beyond_packages(state: State, now: State) -> list[str]:
    facts = {"Python": (state.python, now.python), "The NVIDIA driver": (state.driver, now.driver)}
    notes = [
        f"{name} was {old} then and is {new} now."
        for name, (old, new) in facts.items()
        if old and new and old != new
    ]
    commits = {name.lower() for name, revision in state.plugins.items() if is_commit(revision)}
    for change in state.plugin_changes_to(now):
        if not change.old:
            notes.append(
                f"{change.name} came later. `torchmend fix --disable NAME` switches a plug-in off."
            )
        elif not change.new or change.name.lower() not in commits:
            notes.append(f"Install {change.name} again, as it was then ({change.old}).")
    return notes
