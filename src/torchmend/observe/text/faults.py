"""The typed fault that a traceback ends in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from torchmend.model.fault import OF_A_CALL, OF_A_CLASS_OR_FUNCTION, Fault, Lack
from torchmend.observe.text.tracebacks import Frame, Traceback, asking_frames

# Names the distribution that supplies a top-level module.
Suppliers = Callable[[str], str | None]
# As CPython and the loaders word them.
_MESSAGES: tuple[tuple[Lack, str], ...] = (
    ("module", r"No module named '?(?P<module>\w+\.[\w.]+)"),
    ("package", r"No module named '?(?P<module>\w+)"),
    ("name", r"[Cc]annot import name '?(?P<name>\w+)'? from '?(?P<module>\w[\w.]*)"),
    ("name", r"[Cc]annot import name '?(?P<name>\w+)"),
    ("attribute", r"[Mm]odule '?(?P<module>\w[\w.]*)'? has no attribute '?(?P<name>\w+)"),
    ("attribute", r"'(?P<module>[a-z]\w*\.[a-z_.]+)' has no attribute '?(?P<name>\w+)"),
    ("attribute", r"Can't get attribute '(?P<name>\w+)' on <module '(?P<module>\w[\w.]*)"),
    ("attribute", r"np\.(?P<name>\w+)`? was removed in the (?P<module>NumPy)"),
    ("member", r"\b(?P<module>\w+)'?(?: object)? has no attribute '?(?P<name>\w+)"),
    ("name", r"`(?P<name>\w+)` has been (?:moved|removed).{0,400}?(?P<module>pydantic)"),
    ("attribute", r"no such (?:callable|class) as (?P<module>\w[\w.]*)\.(?P<name>\w+)"),
    ("name", r"(?P<module>Tokenizer) class (?P<name>\w+) does not exist"),
    ("model-type", r"model type \W?(?P<name>[\w.-]+)\W? but Transformers does"),
    ("member", r"\b(?P<module>\w+)\.__new__\(\) got an unexpected key\w+ \w+ '?(?P<name>\w+)"),
    ("keyword", r"\b(?P<module>\w[\w.]{0,200})\(\) got an unexpected key\w+ \w+ '?(?P<name>\w+)"),
    ("keyword", r"got an unexpected keyword argument '?(?P<name>\w+)"),
    ("arguments", r"\b(?P<module>\w[\w.]{0,200})\(\) takes .{1,50} but (?P<name>\d\d?) w"),
    ("arguments", r"\b(?P<module>\w[\w.]{0,200})\(\) missing \d+ required .{1,30}'(?P<name>\w+)"),
    ("symbol", r"undefined symbol: (?P<name>\w+)"),
    ("library", r"(?P<name>[\w.+-]+): cannot open shared object file"),
)
# An old transformers only raises a KeyError for a model type that it does not know.
_UNWORDED_MODEL_TYPE: tuple[Lack, str] = ("model-type", r"^(?:KeyError: )?'(?P<name>[\w-]{5,})'")
_MODEL_TABLES = re.compile(r"models[\\/]+auto[\\/]|configuration_auto")
_IMPLIED_MODULES = {"NumPy": "numpy", "Tokenizer": "transformers"}


def fault_of(traceback: Traceback, distribution_of: Suppliers) -> Fault | None:
    return fault_in(traceback.message, traceback.frames, distribution_of)


def fault_in(message: str, frames: Sequence[Frame], distribution_of: Suppliers) -> Fault | None:
    """For a message that an application may have printed without its exception or frames."""
    message = " ".join(message[:1500].split())
    in_model_table = not frames or _MODEL_TABLES.search(frames[-1].path)
    for lack, pattern in (*_MESSAGES, _UNWORDED_MODEL_TYPE) if in_model_table else _MESSAGES:
        if found := re.search(pattern, message):
            module, name = (found.groupdict().get(part, "") for part in ("module", "name"))
            module = _owner(lack, module, frames)
            is_a_module = module and lack not in OF_A_CLASS_OR_FUNCTION
            provider = distribution_of(module.partition(".")[0]) if is_a_module else None
            via = _located(frames, distribution_of).via
            located = _located(asking_frames(frames), distribution_of)
            located = replace(located, via=tuple(dict.fromkeys(located.via + via)))
            return replace(located, lack=lack, module=module, name=name, provider=provider)
    return None


def _owner(lack: Lack, module: str, frames: Sequence[Frame]) -> str:
    if lack == "model-type":
        return "transformers"
    if lack == "name" and not module:  # before 3.7, only the line that imports names it
        imported = re.match(r"from (\w[\w.]*) import", frames[-1].source) if frames else None
        return imported[1] if imported else ""
    if lack in OF_A_CALL and module == "__init__" and frames:
        # Before 3.10, Python does not name the class; the line that calls it does.
        callers = [frame for frame in frames if not frame.only_passes_on] or frames
        called = re.search(r"\b([A-Z]\w*)\(", callers[-1].source)
        return f"{called[1]}.__init__" if called else module
    return module if lack in OF_A_CLASS_OR_FUNCTION else _IMPLIED_MODULES.get(module, module)


def last_fault(tracebacks: Sequence[Traceback], distribution_of: Suppliers) -> Fault:
    """What a program ended with, over all the tracebacks that are linked to its last one."""
    linked = [each for each in tracebacks if each.chain == tracebacks[-1].chain and each.frames]
    if not linked:
        return Fault("other", "", "", "", user_kind="script")
    found = filter(None, (fault_of(each, distribution_of) for each in reversed(linked)))
    typed = (each for each in found if each.lack != "arguments")  # too weak to steer a search
    fault = next(typed, None) or _located(_outermost_first(linked[0]), distribution_of)
    further = (name for each in linked for name in _located(each.frames, distribution_of).via)
    return replace(fault, via=tuple(dict.fromkeys((*fault.via, *further))))


def _outermost_first(traceback: Traceback) -> Sequence[Frame]:
    """The dump of a crash has no exception, and its innermost frame first."""
    return traceback.frames if traceback.type else traceback.frames[::-1]


def _located(stack: Sequence[Frame], distribution_of: Suppliers) -> Fault:
    frames = [frame for frame in reversed(stack) if not frame.is_standard_library]
    owners = [frame.package and distribution_of(frame.package) for frame in frames]
    via = tuple(dict.fromkeys(filter(None, owners)))
    fault = Fault("other", "", "", "", file=frames[0].path if frames else "", via=via)
    return (
        replace(fault, user=via[0])
        if owners[:1] and owners[0]
        else replace(fault, user_kind="script")
    )
