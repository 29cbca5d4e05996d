"""The zipapp's __main__. It may be started by the very Python that is to be mended."""

import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("torchmend needs Python 3.10 or later; with --python it can examine an older one.")


def is_third_party(path):
    """The folder that holds Python itself, or this archive, may have any name."""
    inside = (root for root in (archive, sys.base_prefix) if path.startswith(root))
    return "-packages" in path[len(max(inside, key=len, default="")) :]


# Nothing may come from that Python's own packages: they can be broken, or about to be replaced.
archive = os.path.dirname(__file__)
sys.path[:] = [archive, *(path for path in sys.path[1:] if not is_third_party(path))]
for name, module in list(sys.modules.items()):
    if name != "__main__" and is_third_party(vars(module).get("__file__") or ""):
        del sys.modules[name]

from torchmend.commands.main import main  # noqa: E402

sys.exit(main())
