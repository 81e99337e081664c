"""Each evaluator is one self-contained file, so what two of them need is written in both."""

import inspect

import pytest

from recon_pipeline.evaluators import (
    length,
    lexical_grounding,
    lexical_relevance,
    llm_grounding,
    llm_relevance,
    llm_rubric,
    pattern,
    values_in_source,
)

LEXICAL = (lexical_grounding, lexical_relevance)
COPIES = {
    "_answered": (*LEXICAL, length, llm_grounding, llm_relevance, pattern, values_in_source),
    "_at": (*LEXICAL, values_in_source),
    "_dialogue": (llm_grounding, llm_relevance, llm_rubric),
    **dict.fromkeys(("_is_small_talk", "_SMALL_TALK", "_POLITE", "_ASKING"), LEXICAL),
}


@pytest.mark.parametrize("name", COPIES)
def test_the_copies_are_the_same(name):
    found = [getattr(file, name) for file in COPIES[name]]
    assert len({inspect.getsource(one) if callable(one) else getattr(one, "pattern", one) for one in found}) == 1
