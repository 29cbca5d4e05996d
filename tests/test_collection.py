"""No file of tests may drop out of the run unnoticed."""

import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent


def test_pytest_collects_every_file_that_defines_a_test():
    defining = {
        path.relative_to(CHECKOUT).as_posix()
        for path in CHECKOUT.glob("tests/**/*.py")
        if re.search(r"^ *def test_", path.read_text(encoding="utf-8"), re.MULTILINE)
    }
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "--lab=all"]
    listing = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    collected = {line.partition("::")[0] for line in listing.stdout.splitlines() if "::" in line}
    assert collected == defining
