"""Settling only what may have changed must give what settling everything does."""

import random
from datetime import timedelta
from pathlib import Path

import pytest

from recon_pipeline.settling.settle import derive_states
from recon_pipeline.upkeep.retraction import plan_retraction, record_retraction

from ..workbench import ago, expecting, trace
from .samples import EVENTS, SO_FAR, fill, queried

SOURCES = {
    "events": queried(EVENTS, "SELECT * FROM events WHERE at >= :since"),
    "desk": queried(SO_FAR, "SELECT * FROM desk"),
    "event_parts": EVENTS | {"covers": "days_in_name"},
    "desk_parts": SO_FAR | {"covers": "days_in_name"},
    "exports": SO_FAR,
}
KEYS = [f"k{n}" for n in range(24)]


@pytest.mark.slow
def test_a_random_history(bench, sqlite, monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite:///../truth.db")
    dice = random.Random(1)

    def before(days):
        return (bench.now() - timedelta(days)).isoformat()

    def row(key=None, age=None):
        at = before(dice.uniform(0, 8) if age is None else age)
        return key or dice.choice(KEYS), "soon" if dice.random() < 0.04 else at, dice.choice([0, 0, 0, 1])

    bench.settings(sources=SOURCES)
    for name in SOURCES:
        bench.contract(expecting(name, within="1d"), name)
    bench.runs(*(trace(key, age=8 - n / 3) for n, key in enumerate(KEYS)))
    tables = {"events": [row(age=9), row("k0", 7.5)], "desk": [row(key, 7.9 - n / 3) for n, key in enumerate(KEYS)]}
    for step in range(10):
        for name, rows in tables.items():
            for _ in range(dice.randrange(3)):
                rows.append(row(age=dice.choice([None, 0.1])))
            if dice.random() < 0.5:
                rows.pop(dice.randrange(len(rows)))
            fill(sqlite, name, *rows)
        bench.rows(f"exports/{dice.randrange(3)}.csv", "id,at,n", *dice.sample(tables["desk"], 8))
        for name in ("event_parts", "desk_parts") * 3:
            age = dice.randrange(2, 7) + bench.elapsed.days
            folder, near = f"{name}/dt={before(age)[:10]}", KEYS[3 * (7 - age + bench.elapsed.days) :][:4]
            bench.rows(f"{folder}/part-0000{dice.choice('0001')}.csv", "id,at,n", row(dice.choice(near), age))
            if dice.random() < 0.8:
                bench.write(f"inbox/{folder}/_SUCCESS", "")
        if step % 4 == 3:
            with bench.ledger.read() as reader:
                named = Path(f"{dice.choice(list(tables))}/delivery-1")
                retraction = plan_retraction(reader, bench.project, named, None, False)
            if retraction.facts:
                record_retraction(bench.ledger, retraction)
        bench.run(problems=None)
        with bench.ledger.read() as reader:
            recorded = reader.arrow("SELECT run_id, contract, state FROM current_states")
            afresh = derive_states(
                reader, reader.arrow("SELECT run_id, contract, batch FROM current_judgements")
            ).select(recorded.column_names)
        assert [one for one in afresh.to_pylist() if one not in recorded.to_pylist()] == [], step
        bench.wait(hours=dice.choice([1, 9]))
    assert {"CONFIRMED", "DISAGREED", "MISSING_EVIDENCE"} <= set(recorded["state"].to_pylist())


@pytest.mark.slow
def test_a_label_does_not_hold_beside_a_rejected_row_with_its_key(bench, sqlite, monkeypatch):
    monkeypatch.setenv("DB_URL", "sqlite:///../truth.db")
    bench.set_up(expecting("desk", within="2d"), desk=SOURCES["desk"])
    bench.runs(trace("a", age=6), trace("b", age=6))
    rows = [("a", ago(5.9), 0), ("b", ago(5.9), 0), ("new", ago(1), 0)]
    for more, state in ([("a", ago(5), "once")], "MISSING_EVIDENCE"), ([], "CONFIRMED"):
        fill(sqlite, "desk", *rows, *more)
        bench.run()
        assert bench.states("a", "b") == [state, "CONFIRMED"]
