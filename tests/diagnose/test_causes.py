"""The registry of causes, and the codes that the source spells."""

import ast
import difflib
import re
from pathlib import Path

import pytest

import torchmend
from tools import cause_docs
from torchmend.diagnose import causes

CODES = set(causes.pages())
PACKAGE = Path(torchmend.__file__).parent
RELEASED_PAGE = """
[[cause]]
code = "our-proxy"
subject = "System"
title = "The proxy is down"
meaning = "Nothing can be fetched."
shows = ["proxy says no"]
fix = "Ask the administrator"
"""
RELEASED_SIGNATURE = """
[[signature]]
id = "our-proxy"
code = "our-proxy"
weight = 90
match = ["proxy says no"]
source = "our proxy"
"""


def misspelt(source):
    """Strings that stand where a code does, or nearly are one, and name no cause."""
    suspects = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Finding", "Verdict"):
            named = [keyword.value for keyword in node.keywords if keyword.arg == "code"]
            suspects.update(texts(*node.args[:1], *named))
        elif isinstance(node, ast.Compare) and ast.unparse(node.left).endswith(".code"):
            suspects.update(texts(*node.comparators))
        elif isinstance(node, ast.Constant):
            suspects.update(filter(is_nearly_a_code, texts(node)))
    return suspects - CODES


def is_nearly_a_code(text):
    return re.fullmatch(r"\w+(-\w+)+", text) and difflib.get_close_matches(text, CODES, cutoff=0.88)


def texts(*nodes):
    for node in nodes:
        if isinstance(node, ast.Tuple | ast.Set | ast.List):
            yield from texts(*node.elts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_the_source_spells_every_code_right():
    wrong = {path.name: misspelt(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}
    assert {name: codes for name, codes in wrong.items() if codes} == {}


@pytest.mark.parametrize(
    "source",
    [
        'Finding("no-triton", "error", "title")',
        'Verdict(code="no-triton")',
        'finding.code in ("triton-missing", "no-triton")',
        'CODES = ("triton-mising",)',
    ],
)
def test_a_misspelt_code_is_noticed(source):
    assert len(misspelt(source)) == 1


def test_every_rule_lies_beside_its_cause():
    homes = {rule.__module__.rpartition(".")[2].replace("_", "-") for rule in causes.rules()}
    assert homes <= CODES


def test_no_two_causes_share_a_rank():
    assert len({causes.cause(code).rank for code in CODES}) == len(CODES)


def test_the_pages_of_the_causes_are_current():
    written = {path.name: path.read_text("utf-8") for path in cause_docs.FOLDER.glob("*.md")}
    assert written == cause_docs.pages(), "run: python -m tools.cause_docs"


def test_a_users_causes_and_signatures_load_in_the_released_form(tmp_path, monkeypatch):
    log = "RuntimeError: proxy says no"
    assert "our-proxy" not in [finding.code for finding in torchmend.explain(log).findings]
    (tmp_path / "signatures").mkdir()
    (tmp_path / "causes.toml").write_text(RELEASED_PAGE)
    (tmp_path / "signatures/system.toml").write_text(RELEASED_SIGNATURE)
    monkeypatch.setenv("TORCHMEND_TABLES", str(tmp_path))
    first = torchmend.explain(log).findings[0]
    assert (first.code, first.title) == ("our-proxy", "The proxy is down")
