"""Scores `torchmend check` against the real imports of sweep.toml's pairs."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from lab.environment import Vantage, Variables
from lab.markdown import table
from lab.pairs import Pair
from lab.store import LabError


class Verdict(Enum):
    PREDICTED = "predicted"
    MISSED = "missed"
    CLEAN = "clean"
    FALSE_ERROR = "false error"


@dataclass(frozen=True)
class Score:
    pair: Pair
    failure: str | None
    findings: Sequence[Mapping]

    @property
    def verdict(self) -> Verdict:
        errors = [finding for finding in self.findings if finding["severity"] == "error"]
        if self.failure is None:
            return Verdict.FALSE_ERROR if errors else Verdict.CLEAN
        # An error about some other package would be luck, not a prediction.
        if errors and set(errors[0]["packages"]) & set(self.pair.packages):
            return Verdict.PREDICTED
        return Verdict.MISSED

    @property
    def is_right(self) -> bool:
        return self.verdict not in (Verdict.MISSED, Verdict.FALSE_ERROR)

    @property
    def said(self) -> str:
        serious = [finding for finding in self.findings if finding["severity"] != "note"]
        return "; ".join(f"{each['severity']} {each['code']}" for each in serious) or "nothing"


def score(pair: Pair, variables: Variables = None, on: Vantage = "other") -> Score:
    done = pair.environment().torchmend(["check", "--json"], env=variables, on=on)
    try:
        findings = json.loads(done.stdout)["findings"]
    except ValueError:
        raise LabError(f"check gave no report for {pair.name}:\n{done.stderr}") from None
    return Score(pair, pair.failure(), findings)


def summary(scores: Sequence[Score]) -> str:
    """A Markdown table of the counts by subject and by platform, then the pairs to look at."""
    groups: dict[str, list[Score]] = {}
    for key in ("subject", "platform"):
        for each in scores:
            groups.setdefault(getattr(each.pair, key), []).append(each)
    rows = [(name, *_counts(group)) for name, group in {**groups, "**all**": scores}.items()]
    header = ("Pairs", "Fail", "Predicted", "Work", "False errors", "Work, with a warning")
    text = table(header, rows)
    if wrong := [each for each in scores if not each.is_right]:
        rows = [
            (each.pair.name, each.verdict.value, (each.failure or "works")[:160], each.said)
            for each in wrong
        ]
        text += "\n\n" + table(("Pair", "Verdict", "Real import", "check says"), rows)
    return text


def _counts(scores: Sequence[Score]) -> tuple[int, ...]:
    count = Counter(each.verdict for each in scores)
    warned = sum(each.verdict is Verdict.CLEAN and each.said != "nothing" for each in scores)
    return (
        count[Verdict.PREDICTED] + count[Verdict.MISSED],
        count[Verdict.PREDICTED],
        count[Verdict.CLEAN] + count[Verdict.FALSE_ERROR],
        count[Verdict.FALSE_ERROR],
        warned,
    )
