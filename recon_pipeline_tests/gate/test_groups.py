import pytest

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.formats.receipts import Example
from recon_pipeline.gate.choosing import Choice
from recon_pipeline.gate.groups import groups_of
from recon_pipeline.ledger.views.examples import _complete_format_1

from ..workbench import LABELS, VALUES, ago, expecting, trace


def test_a_group_is_a_case_else_a_conversation_else_the_key_of_a_value(gate):
    gate.contract(map={"case": "metadata.doc"})
    terms = load_contracts(gate.bench.root, gate.bench.project.load_settings().sources).named("app").terms
    given = [
        (0, {"doc": 1, "thread_id": "t", "key": "a"}, None),
        (0, {"doc": "1", "thread_id": "u"}, "g"),
        (0, {}, "g"),
        (1, {"thread_id": "t", "key": "a"}, None),
        (1, {"session_id": "t", "key": "b"}, None),
        (2, {"key": "a"}, None),
        (2, {"key": "A"}, None),
        (3, {"key": "N/A"}, None),
        (4, {"key": "N/A"}, None),
        (5, {"doc": "[email-1]"}, "h"),
        (6, {"doc": "[email-1]"}, "i"),
    ]
    examples = [Example("", {"n": n}, None, metadata, group=group) for n, (_, metadata, group) in enumerate(given)]
    found = groups_of(examples, terms, ["books"])
    assert [list(dict.fromkeys(found)).index(group) for group in found] == [group for group, _, _ in given]
    assert len(set(groups_of(examples[5:7], terms, []))) == 2, "the key of a label groups nothing"


@pytest.mark.slow
@pytest.mark.parametrize("shared", ["customer", "thread_id"])
def test_groups_and_free_text_are_known_wherever_masked_examples_come_from(gate, langsmith, shared):
    bench, reply = gate.bench, "Your parcel is on its way."
    paths = {"answer": "outputs"} | ({"case": "metadata.customer"} if shared == "customer" else {})
    bench.contract(expecting("qa", map=paths, dataset="golden", mask="email"))
    bench.settings(sources={"qa": LABELS, "books": VALUES}, langsmith={"projects": ["live"], "write": ["datasets"]})
    runs = [
        trace(f"k{n}", {"total": n, "why": reply}, inputs={"n": n}, metadata={shared: f"lima{n % 3}@example.com"})
        for n in range(12)
    ]
    langsmith.add_runs("live", [run for one in runs for run in one])
    bench.rows("qa/1.csv", "id,at,ok", *((f"k{n}", ago(1), "yes") for n in range(12)))
    bench.run()
    gate.app("def new(inputs):\n    return right(inputs) | {'why': 'It has left.'}")
    exported = bench.write("exported.jsonl", bench.recon("export", "examples").stdout)
    files = (exported, bench.project.datasets_folder / "golden.jsonl")
    for choice in (Choice(), Choice(origin="langsmith"), *map(Choice, files), None):
        gate.run("new", "new" if choice else gate.receipt_file, choice=choice or Choice())
        assert gate.results() == ["right"] * 12
        assert dict(gate.said.figures)["Groups"].startswith("12 compared cases in 3 ")
        assert "lima" not in gate.receipt_file.read_text()

    facts = bench.query(
        'SELECT run_id, content_hash, batch, group_key::VARCHAR AS "case", thread::VARCHAR AS thread FROM judgements'
    )
    as_format_1 = [row | {"case": None, "thread": None} for row in facts]
    with bench.ledger.read() as reader:
        _complete_format_1(reader, as_format_1)
    assert as_format_1 == facts
