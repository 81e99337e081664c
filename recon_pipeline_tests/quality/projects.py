"""Small projects whose judge says what a run's metadata tells it to."""

from recon_pipeline.reporting.status import status

from ..workbench import LABELS, ago, expecting, trace

FAIR = LABELS | {"representative": True}
JUDGED = {"checks": {"judge": {"use": "evaluators/judge.py"}}, "map": {"release": "metadata.release"}}


def with_judge(bench, contract=None, **sources):
    bench.write("evaluators/judge.py", "def evaluate(metadata):\n    return metadata.get('score', 1)\n")
    bench.set_up(JUDGED | (contract or expecting("qa")), **(sources or {"qa": LABELS}))


def labelled(bench, name, count, *, right, score=1, age=10, release=None, **fields):
    """Alike runs, and a label for each unless `right` is None. Returns their names."""
    names = [f"{name}-{number}" for number in range(count)]
    bench.runs(*(trace(one, age=age, metadata={"score": score, "release": release}, **fields) for one in names))
    if right is not None:
        bench.rows(f"qa/{name}.csv", "id,at,ok", *((one, ago(age - 0.5), right) for one in names))
    return names


def figures(bench, as_of=None):
    with bench.ledger.read(as_of) as reader:
        return status(reader)["contracts"]["app"]
