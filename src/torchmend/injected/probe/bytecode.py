"""Compiles a source at most once over all the runs, and writes nothing into the environment.

uv installs no bytecode, and compiling torch takes longer than importing it. Python's own cache
would not do: it goes by time and size, and `fix` swaps releases of a file within one second.
"""

from __future__ import annotations

import hashlib
import marshal
import os
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any


def keep_bytecode_in(folder: str) -> None:
    compile_source = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **named: Any) -> Any:
        if not isinstance(data, bytes):
            return compile_source(loader, data, path, *more, **named)
        kept = os.path.join(folder, hashlib.sha256(os.fsencode(path) + data).hexdigest()[:32])
        with suppress(OSError, EOFError, ValueError), open(kept, "rb") as stream:
            return marshal.loads(stream.read())
        code = compile_source(loader, data, path, *more, **named)
        with suppress(OSError), open(kept, "wb") as target:
            target.write(marshal.dumps(code))
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]
