"""The built-ins as a contract meets them: pinned as source text, with their settings checked."""

import pytest
import yaml

from recon_pipeline.contracts.evaluator_files import built_in_names
from recon_pipeline.contracts.loading import load_contracts

COMPARERS = {"fields", "text_similarity", "llm_correctness"}
REQUIRED = {
    "json_schema": {"schema": {"type": "object"}},
    "pattern": {"must": "x"},
    "length": {"at_most": 5},
    "llm_rubric": {"rubric": "Be polite."},
}
SEMANTIC = {"llm_grounding", "lexical_grounding", "values_in_source", "llm_relevance", "lexical_relevance"}


def load(root, name, settings):
    use = {"use": name, **settings, **({"model": "m"} if name.startswith("llm_") else {})}
    place = {"compare": use} if name in COMPARERS else {"checks": {"it": use}}
    (root / "contracts").mkdir()
    (root / "contracts" / "app.yaml").write_text(yaml.safe_dump({"runs": {"name": "app"}, **place}))
    return load_contracts(root, {})


@pytest.mark.parametrize("name", built_in_names())
def test_every_built_in_can_be_pinned(tmp_path, name):
    terms = load(tmp_path, name, REQUIRED.get(name, {})).named("app").terms
    if name in COMPARERS:
        assert "reference_outputs" in terms.compare.needs
    else:
        assert terms.checks["it"].semantic == (name in SEMANTIC)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("json_schema", {"schema": {}}, "empty"),
        ("json_schema", {"schema": {"type": "objet"}}, "objet"),
        ("json_schema", {"schema": {"$ref": "other.json"}}, "self-contained"),
        ("tool_arguments", {"schemas": {"find": {"type": 1}}}, "schemas.find"),
        ("fields", {"tolerance": {"total": -1}}, "total"),
        ("fields", {"tolerance": {"total": "a bit"}}, "total"),
        ("pattern", {}, "nothing to check"),
        ("pattern", {"must": "("}, "not a regular expression"),
        ("pattern", {"must": "yes|"}, "checks nothing"),
        ("citations", {"pattern": "(a)(b)"}, "one group"),
        ("tool_errors", {"pattern": "("}, "not a regular expression"),
        ("length", {}, "nothing to check"),
        ("length", {"at_least": 5, "at_most": 4}, "no answer could pass"),
        ("leaks", {"ignore": ["mail"]}, "email"),
        ("tool_loops", {"max_identical": 0}, "1 or more"),
        ("retries", {"at_most": -1}, "0 or more"),
        ("llm_rubric", {"rubric": "Follow {policy}."}, "nothing would fill {policy}"),
        ("llm_rubric", {"rubric": "Agree with {reference}."}, "needs a reference"),
        ("llm_rubric", {"rubric": "Agree with {{expected_output}}."}, "needs a reference"),
        ("llm_rubric", {"rubric": "Agree with {Ground Truth}."}, "needs a reference"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(tmp_path, name, settings, cause):
    assert cause in str(load(tmp_path, name, settings).refused["app"])
