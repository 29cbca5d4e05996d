"""The zipapp's __main__. It may be started by the very Python that is to be mended."""

import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("torchmend needs Python 3.10 or later; with --python it can examine an older one.")

# Nothing may come from that Python's own packages: they can be broken, or about to be replaced.
archive = os.path.dirname(__file__)
sys.path[:] = [archive, *(path for path in sys.path[1:] if "-packages" not in path)]
for name, module in list(sys.modules.items()):
    if name != "__main__" and "-packages" in (vars(module).get("__file__") or ""):
        del sys.modules[name]

from torchmend.commands.main import main  # noqa: E402

sys.exit(main())
