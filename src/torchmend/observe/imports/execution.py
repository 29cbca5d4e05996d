"""How far the running statement can be believed."""

from collections.abc import Callable

from torchmend.observe.imports.modules import Location, Note, Raised, Reason, Undecided
from torchmend.observe.imports.values import UNKNOWN, Value

_MAX_STEPS = 20_000  # for one top-level statement


class Execution:
    """Others may read its attributes; only its methods change them."""

    def __init__(self) -> None:
        self.doubts = 0  # counts the steps that may have raised without our knowing
        self.steps_left = 0
        self.check: Reason | None = None  # what the last test of a version or a package missed
        self.ignored: set[Location] = set()  # lines whose failure we do not believe
        self.notes: list[Note] = []
        self._interrupted: list[tuple[int, int, Reason | None]] = []

    def doubt(self, doubtful: bool = True) -> Value:
        self.doubts += doubtful
        return UNKNOWN

    def restore_doubts(self, doubts: int) -> None:
        self.doubts = doubts

    def step(self) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Undecided

    def note_check(self, check: Reason | None) -> None:
        self.check = check

    def note(self, note: Note) -> None:
        self.notes.append(note)

    def withdraw_notes(self, start: int, is_void: Callable[[Note], bool]) -> None:
        self.notes[start:] = [note for note in self.notes[start:] if not is_void(note)]

    def ignore(self, location: Location) -> None:
        self.ignored.add(location)

    def fail(self, reason: Reason, at: Location) -> Value:
        return self.throw(reason.classes, reason, at)

    def throw(self, classes: tuple[str, ...] | None, reason: Reason | None, at: Location) -> Value:
        if at not in self.ignored:
            raise Raised(classes, reason, (at,))
        return self.doubt()

    def separately(self) -> "Execution":
        """A block for work that really happens at another time than the running statement."""
        return self  # `contextmanager` is too slow for the thousands of times that it is used

    def __enter__(self) -> None:
        self._interrupted.append((self.doubts, self.steps_left, self.check))
        self.steps_left = _MAX_STEPS

    def __exit__(self, *_: object) -> None:
        self.doubts, self.steps_left, self.check = self._interrupted.pop()
