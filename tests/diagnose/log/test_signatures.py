import re

import pytest

from tests.diagnose.log.logs import PASTINGS, codes, examples
from torchmend.diagnose.causes import pages, signatures
from torchmend.diagnose.log.conditions import CONDITIONS
from torchmend.diagnose.log.matching import find_matches
from torchmend.diagnose.log.ranking import rank
from torchmend.observe.text.log import Log
from torchmend.observe.text.log_facts import snapshot_of
from torchmend.observe.text.phrases import SearchText, phrase

CODES = set(pages())
BY_ID = {signature.id: signature for signature in signatures()}
# No message tells these from their rivals; they come from the rules.
WITHOUT_A_MESSAGE = {"build-advice", "gpu-hidden"}


@pytest.mark.parametrize(("name", "text"), examples(), ids=[name for name, _ in examples()])
def test_example_is_led_by_its_signature(name, text):
    log = Log(text)
    suspects = rank(find_matches(log, snapshot_of(log, None)), log)
    assert [suspect.lead.signature.id for suspect in suspects][:1] == [name]


@pytest.mark.parametrize("pasting", PASTINGS)
def test_pasting_changes_no_cause(pasting):
    share = examples()[list(PASTINGS).index(pasting) % 3 :: 3]
    pasted = [(name, codes(PASTINGS[pasting](text))[:1]) for name, text in share]
    assert [(name, said) for name, said in pasted if said != [BY_ID[name].code]] == []


def test_every_signature_has_an_example_and_its_own_id():
    assert {name for name, _ in examples()} == set(BY_ID)
    assert len(BY_ID) == len(signatures())


def test_every_cause_has_a_signature():
    assert {signature.code for signature in signatures()} == CODES - WITHOUT_A_MESSAGE


def test_signatures_are_complete():
    for signature in signatures():
        assert {*signature.rivals, *signature.follows} <= CODES, signature.id
        assert bool(signature.rivals) == bool(signature.decide), signature.id
        assert signature.test in (None, *CONDITIONS), signature.id
        assert signature.source, signature.id
        assert 0 < signature.weight < 100, signature.id


def test_every_phrase_matches_a_text_made_from_it():
    fields = ("match", "line", "near", "anywhere", "not_line", "not_near", "not_anywhere")
    for text in {text for row in signatures() for name in fields for text in getattr(row, name)}:
        assert re.match(r"(\{\w+\} )?[(/._-]{0,3}[^\W_]", text), f"{text} must start with a word"
        sample = re.sub(r"\(([^()|]*)[^()]*\)", r"\1", text)
        sample = re.sub(r"#|\{(?:found|wanted|number)\}", "12", sample)
        sample = re.sub(r"\{\w+\}|\.\.\.|\*", "xyz", sample)
        searched = SearchText(sample)
        assert searched.contains_any([text]), text
        assert phrase(text).may_be_among(searched.words), text
