"""Python tracebacks as CPython, IPython, rich and pytest print them, whole or in part."""

import re
from collections.abc import Iterator, Sequence

from torchmend.model.record import record

_FRAME = re.compile(
    r"""(?:WARNING\ )?(?:
        File\ "(?P<quoted>[^"]{0,500})"
      | File\ (?P<bare>[^"\n]{1,500}?\.py):\d
      | \[?(?P<leading>(?:[A-Za-z]:|[~/.]|\w{1,40}/)[^:"]{1,500}?\.py)
        (?:\]\([^)]{0,600}\))?(?::\d+:?)?\ in\b
      | "?(?P<cut>[^"]{1,500}\.py)",\ line\ \d
      | (?P<cell>Cell\ In ?\[|<ipython-input)
    )""",
    re.VERBOSE,
)
_EXCEPTION = re.compile(
    r"(?:WARNING )?\**(?P<type>(?:\w{1,60}\.){0,8}(?:[A-Z]\w{0,60})?"
    r"(?:Error|Exception|Failed|Interrupt|Exit|Unsupported|Missing|OutOfResources|NotFound))"
    r"\**(?::\**\s?(?P<message>.*)|$)"
)
# Markdown takes "<module>" for a tag and hides it.
_TOP_LEVEL = re.compile(r"\bin(?: <module>(?:\(\))?)?$|\.py:\d+$")
_LINK = re.compile(r"During handling of the above|The above exception was the direct cause")
_INSTALLED = re.compile(
    r"(?:(?:site|dist)-packages|python_dependencies)(?:[\\/]+(?:[\w.+-]{1,100}\.egg[\\/]+)?|(?=_))([A-Za-z_]\w{0,80})"
)
_CYTHON = re.compile(r"(?!src\b)(\w+)[\\/][\w\\/]+\.pyx$")
_STANDARD_LIBRARY = re.compile(r"^<frozen|[\\/]lib[\\/]+(?:python[\d.]+[\\/])?[\w\\/]+\.py$", re.I)
_BYSTANDERS = re.compile(r"pip|setuptools\w*|IPython|ipykernel|wrapt|_pytest")
_HOOKS = ("__getattr__", "__getattribute__", "getattr")  # Markdown eats the underscores
_PASSES_ALL_ON = re.compile(r"\((?:self, )?\*args, \*\*kw\w*\)")
_MAX_LINES_AFTER_A_FRAME = 14


@record
class Frame:
    path: str
    line: int  # of the log
    at_import: bool  # it runs the top level of its module
    source: str = ""  # the line under it, which mostly is the code that ran
    function: str = ""

    @property
    def package(self) -> str | None:
        compiled = _CYTHON.match(self.path)
        return compiled[1] if compiled else package_in(self.path)

    @property
    def party(self) -> str | None:
        """The package, unless it only runs the code of others."""
        return None if _BYSTANDERS.fullmatch(self.package or "") else self.package

    @property
    def only_passes_on(self) -> bool:
        """Whether it is a hook or a decorator, so that the frame before it is the one that asks."""
        return self.function in _HOOKS or bool(_PASSES_ALL_ON.search(self.source))

    @property
    def is_standard_library(self) -> bool:
        return not self.package and bool(_STANDARD_LIBRARY.search(self.path))


@record
class Traceback:
    frames: tuple[Frame, ...]
    type: str  # empty where the paste ends before the exception
    message: str
    first_line: int
    last_line: int
    chain: int  # tracebacks that Python linked to each other share this number

    @property
    def packages(self) -> list[str]:
        """The installed packages that the call passed through, outermost first."""
        return list(dict.fromkeys(frame.party for frame in self.frames if frame.party))


def asking_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Without the hooks and decorators of packages, so that the last one is the one that asks."""
    return [frame for frame in frames if not (frame.package and frame.only_passes_on)]


def package_in(text: str) -> str | None:
    """The top-level module that the last path into site-packages names."""
    found = _INSTALLED.findall(text)
    return found[-1] if found else None


def parse_tracebacks(lines: Sequence[str]) -> Iterator[Traceback]:
    frames: list[Frame] = []
    chain, linked = 0, False
    for index, line in enumerate(lines):
        frame, raised = _FRAME.match(line), _EXCEPTION.match(line)
        abandoned = frames and index - frames[-1].line > _MAX_LINES_AFTER_A_FRAME
        if raised or abandoned:
            chain, linked = chain + (not linked), False
            first = frames[0].line if frames else index
            if raised:
                message = raised["message"] or " ".join(lines[index + 1 : index + 2])
                yield Traceback(tuple(frames), raised["type"], message, first, index, chain)
            else:
                yield Traceback(tuple(frames), "", "", first, frames[-1].line + 1, chain)
            frames = []
        if frame:
            path, source = frame[frame.lastgroup or 0], "".join(lines[index + 1 : index + 2])[:300]
            function = line.rpartition(" in ")[2].partition("(")[0][:100]
            frames.append(Frame(path, index, bool(_TOP_LEVEL.search(line)), source, function))
        elif _LINK.match(line):
            linked = True
    if frames:
        yield Traceback(tuple(frames), "", "", frames[0].line, len(lines) - 1, chain + (not linked))
