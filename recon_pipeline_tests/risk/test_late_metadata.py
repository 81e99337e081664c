import random

import pytest

from recon_pipeline.engine.conditions import Condition, Kind
from recon_pipeline.engine.risk_features import Described
from recon_pipeline.risk.late_metadata import Seen, late_subjects

LABELS, RUNS = 300, 400

# Each gives a run's value from its number, whether it is wrong, and whether its outcome had come when it was read.
LATE = {
    "added": lambda n, wrong, known: "reopened" if wrong and known else None,
    "changed": lambda n, wrong, known: ("lost" if wrong else "won") if known else "open",
    "an amount": lambda n, wrong, known: n + 0.5 if wrong and known else 0,
    "taken away": lambda n, wrong, known: None if wrong and known else "trusted",
    "only in the first export": lambda n, wrong, known: "reopened" if wrong and n < 200 else None,
}
HONEST = {
    "a predictor": lambda n, wrong, known: "scan" if wrong and n % 5 else "text",
    "with a value just retired": lambda n, wrong, known: "fax" if known and n % 3 == 0 else "scan" if wrong else "text",
    "with a bad value long retired": lambda n, wrong, known: "old" if n < 150 else "new",
    "just introduced": lambda n, wrong, known: None if known else "new",
}


@pytest.mark.parametrize("case", LATE | HONEST)
def test_only_what_came_with_the_outcome_is_late(case):
    chance, runs = random.Random(0), []
    for number in range(RUNS):
        is_wrong = chance.random() < (0.6 if "bad value" in case and number < 150 else 0.25)
        value = (LATE | HONEST)[case](number, is_wrong, number < LABELS)
        conditions = set() if value is None else {Condition(Kind.VALUE, "metadata.it", str(value))}
        runs.append(Seen(number, str(number), Described(conditions, {}, set()), is_wrong and number < LABELS))
    assert late_subjects(runs[:LABELS], runs[LABELS:]) == ({"metadata.it"} if case in LATE else set())
