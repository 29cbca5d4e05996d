"""The constraints file that holds the stack in place. Every later change keeps it true."""

from collections.abc import Mapping

from torchmend.knowledge.repairs import pinned_packages
from torchmend.model.change import CONSTRAINTS_NAME
from torchmend.model.versions import parse_version

_HEAD = f"""\
# Keeps pip and uv from replacing the torch stack. torchmend rewrites this file when it changes
# the stack. To let go, empty it; pip fails if {CONSTRAINTS_NAME} is deleted while
# pip's settings name it.
"""


def pins(versions: Mapping[str, str]) -> bytes:
    names = (name for name in pinned_packages() if parse_version(versions.get(name)))
    return (_HEAD + "".join(f"{name}=={versions[name]}\n" for name in names)).encode()


def is_in_force(text: bytes | None) -> bool:
    return b"==" in (text or b"")
