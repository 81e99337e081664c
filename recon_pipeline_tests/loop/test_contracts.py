import pytest

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import canonical, hash_bytes, parse_json
from recon_pipeline.engine.mapping import selects

from ..workbench import LABELS, VALUES, expecting

OWN = "runs: {name: app}\nchecks:\n  mine: {use: evaluators/mine.py}\n"


def load(bench, text, evaluator="def evaluate(answer, *, rate: float = 0.19):\n    return True\n"):
    bench.settings(sources={"qa": LABELS})
    bench.write("contracts/app.yaml", text)
    bench.write("evaluators/mine.py", evaluator)
    return load_contracts(bench.root, bench.project.load_settings().sources).named("app")


def test_only_what_changes_behaviour_changes_the_hash(bench):
    plain = "runs: {name: [a, b]}\noutcomes: [{source: qa, key: [id], within: 1d}]\nchecks: {mine: evaluators/mine.py}"
    spelt_out = (
        "# a comment\r\ndescription: words\r\ncompare: {use: fields, min: 1, ignore_case: false}\r\n"
        "checks:\r\n  mine: {rate: 0.19, use: evaluators/mine.py, min: 0.5}\r\n"
        "outcomes:\r\n- within: 24h\r\n  key: id\r\n  source: qa\r\nruns:\r\n  name: [b, a]\r\n"
    )
    first = load(bench, plain).hash
    assert load(bench, spelt_out.encode("utf-16")).hash == first
    assert load(bench, plain, "\ufeffdef evaluate(answer, *, rate: float = 0.19):\r\n    return True\r\n").hash == first
    assert load(bench, plain.replace("1d", "2d")).hash != first
    assert load(bench, plain, "def evaluate(answer, *, rate: float = 0.19):\n    return True  # why\n").hash != first


def test_a_snapshot_holds_the_source_of_every_evaluator(bench):
    terms = load(bench, OWN).terms
    assert all("def evaluate(" in one.source for one in (*terms.checks.values(), terms.compare))
    assert (list(terms.checks), terms.checks["mine"].settings) == (["completed", "mine"], {"rate": 0.19})


def test_text_copied_from_a_web_page_or_a_mac_reads_as_if_typed(bench):
    copied = load(bench, "runs:\n\u00a0\u00a0name:\u00a0Mu\u0308ller\u00a0bot")
    assert copied.terms.runs == {"name": ["Müller bot"]}
    assert selects(copied.terms.runs, {"name": "Mu\u0308ller bot"})


def test_a_misspelt_field_of_compare_is_refused(bench):
    bench.set_up(expecting("books", compare={"use": "fields", "tolerance": {"Totals": 1, "vat": 1}}), books=VALUES)
    with pytest.raises(ReconError, match=r"no source gives a field `Totals`\. Did you mean `total`"):
        load_contracts(bench.root, bench.project.load_settings().sources).named("app")


def test_words_that_yaml_would_turn_into_other_things_stay_words(bench):
    terms = load(bench, "runs: {metadata.country: [NO, 007, 12:30, 2026-01-01, 7]}").terms
    assert terms.runs == {"metadata.country": ["007", "12:30", "2026-01-01", "7", "NO"]}
    bench.write("recon.yaml", "sources:\n  desk: {key: 007, label: {column: On, right: [yes, 1.10, true]}}")
    desk = bench.project.load_settings().sources["desk"]
    assert (desk.key, desk.label.column, desk.label.right) == (["007"], "On", ["yes", "1.10", "true"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs: {name: a}\noutcome: []", r"app.yaml:2: outcome: unknown key. Did you mean `outcomes`\?"),
        ("runs: {name: a}\nmap:\n  anwser: outputs", r"app.yaml:3: map.anwser: .*`answer`"),
        ("runs: {name: a}\noutcomes:\n- {source: qa, key: id, withn: 1d}", r":3: outcomes.0.withn: .*`within`"),
        ("runs: {name: a}\noutcomes: {source: qa, key: id, within: 14}", "such as 14d"),
        ("runs: {name: a}\noutcomes: {source: q, key: id, within: 1d}", "no source `q`. Did you mean `qa`"),
        ("runs: {name: a}\noutcomes: {source: qa, key: [id, name], within: 1d}", "one path for each key column"),
        ("runs: {name: a}\nmap: {answer: output.text}", "no `output`. Did you mean `outputs`"),
        ("runs: {name: a}\nmap: {answer: outputs.a-b}", "needs double quotes"),
        ("runs: {name: a}\nruns: {name: b}", ":2: `runs` is given twice"),
        ("runs:\n\tname: a", ":2: not valid YAML.*spaces, not tabs"),
        ("```yaml\nruns: {name: a}\n```", ":1: not valid YAML.*remove any ``` lines"),
        ("runs:\n  name: “a”", ":2: use straight quotes"),
        ('runs: {name: a}\nchecks: {c: {use: pattern, must: "\\d"}}', ":2: not valid YAML.*in single quotes"),
        ("", "runs: this is required"),
        ("runs: {name: a}\nchecks: {c: {use: json_shema}}", "Did you mean `json_schema`"),
        ("runs: {name: a}\nchecks: {c: {use: json_schema}}", "checks.c.schema: this is required"),
        ("runs: {name: a}\nchecks: {c: {use: json_schema, schema: {type: objekt}}}", "checks.c: "),
        ("runs: {name: a}\nchecks: {c: {use: evaluators/mine.py, rat: 1}}", "Did you mean `rate`"),
        ("runs: {name: a}\nchecks: {c: {use: evaluators/mine.py, rate: high}}", "rate: expected float"),
        ("runs: {name: a}\nchecks: {c: {use: evaluators/gone.py}}", "gone.py: No such file"),
        ("runs: {name: a}\nchecks: {c: {use: llm_grounding}}", "name the model"),
        ("runs: {name: a}\nchecks: {c: {use: leaks, min: 80}}", "less than or equal to 1"),
        ("runs: {name: a}\nchecks: {completed: {use: leaks}}", "choose another"),
        ("runs: {name: a}\nchecks: {c: {use: fields}}", "checks.c: `fields` needs a reference"),
        ("runs: {name: a}\nchecks: {c: {use: llm_rubric, model: m, rubric: 'Like {reference}?'}}", "needs a reference"),
        ("runs: {name: a}\ncompare: {use: leaks}", "never looks at reference_outputs"),
        ("runs: {name: a}\ndataset: ../elsewhere", "dataset"),
        (
            "a: &a [1,1,1,1,1,1,1,1]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "more than",
        ),
    ],
)
def test_a_bad_contract_is_refused_with_place_and_cause(bench, text, message):
    with pytest.raises(ReconError, match=message):
        load(bench, text)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def evaluate(answer, reference_outputs=None): ...", "needs a reference"),
        ("def evaluate(answer, *, reference_outputs=None): ...", "needs a reference"),
        ("def evaluate(**everything): ...", "must name each thing"),
        ("def evaluate(anwser): ...", "Did you mean `answer`"),
        ("def judge(answer): ...", "has no `def evaluate"),
        ("def evaluate(answer:", "not valid Python"),
        ("import recon_pipeline\ndef evaluate(answer): ...", "would not be pinned"),
        ("from . import helper\ndef evaluate(answer): ...", "would not be pinned"),
        ("import no_such_package\ndef evaluate(answer): ...", "cannot be loaded: ModuleNotFoundError"),
        ("import os\nos._exit(0)\ndef evaluate(answer): ...", "ended the process"),
    ],
)
def test_an_evaluator_that_could_not_judge_honestly_is_refused_before_any_run_is_bound(bench, source, message):
    with pytest.raises(ReconError, match=message):
        load(bench, OWN, source)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source: {}", "recon.yaml:1: source: unknown key. Did you mean `sources`"),
        ("sources:\n  a: {key: id, lable: ok}", "recon.yaml:2: sources.a.lable: .*`label`"),
        ("sources:\n  a: {key: id, value: {t: {colum: x}}}", "value.t.colum: .*`column`"),
        ("sources:\n  a: {key: id}", "exactly one of"),
        ("sources:\n  runs: {key: id, label: ok}", "another use"),
        ("sources:\n  ../a: {key: id, label: ok}", "names a folder"),
        ("sources:\n  a: {key: id, event: wrong}", "needs `observed_at` and `covers`"),
        ("sources:\n  a: {feedback: thumbs}", "must name a project"),
        ("langsmith: {projects: p}\nsources:\n  a: {feedback: recon.app.state}", "never read as truth"),
        ("langsmith: {write: [feedbak]}", "'feedback'"),
    ],
)
def test_bad_settings_are_refused_with_place_and_cause(bench, text, message):
    bench.write("recon.yaml", text)
    with pytest.raises(ReconError, match=message):
        bench.project.load_settings()


def test_a_snapshot_from_a_newer_release_is_refused_and_not_run(bench):
    body = canonical(parse_json(load(bench, "runs: {}").body) | {"format": 2, "turns": "unknown here"})
    with bench.ledger.write("pins") as batch:
        batch.append("snapshots", [{"contract": "app", "contract_hash": hash_bytes(body), "body": body.decode()}])
    with pytest.raises(ReconError, match=r"is in format 2, and this release reads up to format 1\. Upgrade"):
        bench.run()
