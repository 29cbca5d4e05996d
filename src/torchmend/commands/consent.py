"""Nothing changes without a yes."""

import argparse

from torchmend.commands.output.console import can_ask, confirm
from torchmend.model.errors import TorchmendError


def require_yes(arguments: argparse.Namespace, question: str) -> None:
    if arguments.yes:
        return
    if arguments.json or not can_ask():
        raise TorchmendError("Nothing was changed. Add --yes to go ahead without being asked.")
    if not confirm(question):
        raise TorchmendError("Nothing was changed.")
