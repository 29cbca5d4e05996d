"""Builds a search path from site folders and the text of their .pth files, running none of it."""

import ast
import os
import re

from torchmend.system.files import FileView
from torchmend.system.host import host_path

# Start-up lines of well-known packages that change neither the path nor what an import finds.
_HARMLESS = re.compile(
    r"_distutils_hack|_virtualenv|types\.ModuleType|coloredlogs|coverage|pywin32_bootstrap"
    r"|_(cuda\w*|pynvml)_redirector|torchmend"
)
_EDITABLE_FINDER = re.compile(r"import (__editable__\w+)")
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class SearchPath:
    def __init__(self, prefix: str, view: FileView) -> None:
        self.folders: list[str] = []
        self.reasons: dict[str, str] = {}
        self.editable_modules: list[tuple[str, str]] = []
        self.opaque_files: list[str] = []
        self._prefix = prefix
        self._view = view

    def append(self, folder: str | None, reason: str = "") -> None:
        if folder and folder not in self.folders and self._view.is_dir(folder):
            self._insert(len(self.folders), folder, reason)

    def add_site_folder(self, folder: str, reason: str = "") -> None:
        self.append(folder, reason)
        for name in self._view.entries(folder):
            if name.endswith(".pth") and not name.startswith("."):
                self._read_pth(folder, name)

    def resolve(self, folder: str, entry: str) -> str | None:
        path = host_path(entry)
        if path is None:
            return None
        joined = os.path.normpath(os.path.join(folder, path))
        return self._view.find(folder, *os.path.normpath(path).split(os.sep)) or joined

    def _insert(self, index: int, folder: str, reason: str) -> None:
        if folder in self.folders:
            self.folders.remove(folder)
        self.folders.insert(index, folder)
        if reason:
            self.reasons[folder] = reason

    def _read_pth(self, folder: str, name: str) -> None:
        path = os.path.join(folder, name)
        for line in (self._view.read_text(path, 1 << 20) or "").splitlines():
            if not line.startswith(("import ", "import\t")):
                if line.strip() and not line.startswith("#"):
                    self.append(self.resolve(folder, line.rstrip()), f"listed in {name}")
            elif finder := _EDITABLE_FINDER.match(line):
                self._read_editable_finder(os.path.join(folder, f"{finder[1]}.py"))
            elif not self._follow(line, folder, name) and not _HARMLESS.search(line):
                self.opaque_files.append(path)
                return

    def _read_editable_finder(self, path: str) -> None:
        mapping = re.search(r"^MAPPING\b.*?= (\{.*\})", self._view.read_text(path) or "", re.M)
        try:
            for module, target in ast.literal_eval(mapping[1] if mapping else "").items():
                self.editable_modules.append((str(module), host_path(str(target)) or str(target)))
        except (*_UNPARSABLE, AttributeError):
            self.opaque_files.append(path)

    def _follow(self, line: str, folder: str, name: str) -> bool:
        """Apply a line that does nothing but add plain paths; False for any other."""
        try:
            statements = ast.parse(line).body
        except _UNPARSABLE:
            return False
        understood = True
        for statement in statements:
            if isinstance(statement, ast.Import):
                understood &= all(a.name in ("sys", "os", "os.path") for a in statement.names)
                continue
            index, argument = _path_change(statement)
            text = self._text(argument, folder) if argument else None
            added = self.resolve(folder, text) if text else None
            if added is None:
                understood = False
            elif index is None:
                self.append(added, f"added by {name}")
            else:
                self._insert(index, added, f"put first by {name}")
        return understood

    def _text(self, node: ast.expr, folder: str) -> str | None:
        match node:
            case ast.Constant(str(value)):
                return value
            case ast.BinOp(left, ast.Add(), right):
                start, end = self._text(left, folder), self._text(right, folder)
                return start + end if start and end else None
            case ast.Call(function, arguments) if ast.unparse(function) == "os.path.join":
                parts = [self._text(argument, folder) or "" for argument in arguments]
                return os.path.join(*parts) if parts and all(parts) else None
        return {"sys.prefix": self._prefix, "sitedir": folder}.get(ast.unparse(node))


def _path_change(statement: ast.stmt) -> tuple[int | None, ast.expr | None]:
    """Where the statement adds to sys.path (None for the end), and what."""
    match statement:
        case ast.Expr(ast.Call(function, [ast.Constant(int(index)), added])):
            return index, added if ast.unparse(function) == "sys.path.insert" else None
        case ast.Expr(ast.Call(function, [added])):
            return None, added if ast.unparse(function) == "sys.path.append" else None
        case ast.Assign([target], ast.List([added])):
            return 0, added if ast.unparse(target) in ("sys.path[:0]", "sys.path[0:0]") else None
    return None, None
