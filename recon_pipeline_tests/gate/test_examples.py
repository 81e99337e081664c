import json

import pytest

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.errors import ReconError
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.receipts import Example
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.gate.case_runs import root_of
from recon_pipeline.gate.examples import read_examples_file

ROWS = [
    {"inputs": {"q": "Müller\u2028€"}, "outputs": "yes", "metadata": {"key": "a", "recon_origin": "value"}},
    {"inputs": {"q": "b"}, "outputs": None},
    {"inputs": {"q": "c"}, "outputs": {"n": 1}, "split": "retired"},
]
TEXT = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(bench, content):
    return read_examples_file(bench.write("examples.jsonl", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_a_file_reads_the_same_however_it_was_saved(bench, encoding, ending):
    examples = read(bench, TEXT.replace("\n", ending).encode(encoding))
    assert [(one.inputs, one.reference, one.metadata) for one in examples.items] == [
        ({"q": "Müller\u2028€"}, {"answer": "yes"}, {"key": "a"}),
        ({"q": "b"}, None, {}),
    ]
    assert examples.dataset.version == read(bench, TEXT).dataset.version


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"inputs": {"q": 1}', "line 4: not valid JSON"),
        ("[1]", "line 4: not a JSON object"),
        ('{"input": {"q": 1}}', "line 4: `inputs` is missing"),
        ('{"inputs": {"q": 1}, "reference_outputs": {"n": 1}}', "under `outputs`, not `reference_outputs`"),
        ('{"inputs": {"q": 1}, "metadata": "x"}', "`metadata` is not an object"),
        (json.dumps(ROWS[0] | {"outputs": "no"}), "line 1 and line 4 have the same inputs and different outputs"),
    ],
)
def test_a_bad_line_is_named(bench, line, cause):
    with pytest.raises(ReconError, match=cause):
        read(bench, TEXT + line)


def test_a_json_list_is_the_same_dataset(bench):
    assert read(bench, json.dumps(ROWS, indent=2)).dataset == read(bench, TEXT).dataset


def test_a_repeated_input_counts_once_and_keeps_its_reference(bench):
    examples = read(bench, TEXT * 2 + '{"inputs": {"q": "b"}, "outputs": {"n": 2}}')
    assert [one.reference for one in examples.items] == [{"answer": "yes"}, {"n": 2}]
    assert examples.notes == ["Examples that repeat another's inputs, and are not counted again: 3."]


@pytest.mark.parametrize(
    "narrowed", ["inputs", "inputs.doc", "inputs.doc.text", "{doc: inputs.doc}", "inputs.{t: doc.text}"]
)
def test_narrowed_inputs_are_put_back_where_the_contract_looks(bench, narrowed):
    bench.contract({"runs": {"name": "app"}, "map": {"inputs": narrowed}})
    terms = load_contracts(bench.root, {}).named("app").terms
    production = Trace({"inputs": {"doc": {"text": "hello"}, "user": 7}, "metadata": {}}, [])
    example = Example("1", Evidence(production, terms.map).example_inputs, None, {})
    root = root_of(example, terms)
    assert (root["name"], finder("inputs.doc.text")(root)) == ("app", "hello")
    assert Evidence(Trace(root, []), terms.map).example_inputs == example.inputs
