"""What is looked at, run and fetched, for `--verbose` and for the logger "torchmend"."""

import re
import sys

from torchmend.model.text import printable


def debug(message: str, *values: object) -> None:
    # Importing `logging` would slow a repeat `check` down; until someone has, nobody listens.
    logging = sys.modules.get("logging")
    if logging and (logger := logging.getLogger("torchmend")).isEnabledFor(logging.DEBUG):
        from torchmend.model.secrets import without_secrets

        text = re.sub(r"(://[^\s?]+\?)[^\s'\"]+", r"\1***", message % values)  # signed addresses
        logger.debug(printable(without_secrets(text, "***")))


def print_to_stderr() -> None:
    import logging

    logging.basicConfig(format="[%(relativeCreated)6d ms] %(message)s")
    logging.getLogger("torchmend").setLevel(logging.DEBUG)
