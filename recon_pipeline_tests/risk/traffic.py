"""Synthetic runs of which those from one region are mostly wrong."""

import random

from ..workbench import LABELS, ago, expecting, run_id, trace

FAIR = LABELS | {"representative": True}
REGIONS = ("north", "south", "east", "Zanzibar")


def set_up(bench, source=FAIR, **terms):
    bench.set_up(expecting("qa", **terms), qa=source)


def traffic(prefix, count, ages=(20, 10), bad="Zanzibar", metadata=lambda name, is_right: {}):
    """The traces, oldest first, and by name each run's age, region and whether it is right."""
    chance, traces, facts = random.Random(prefix), [], {}
    for number in range(count):
        name, age = f"{prefix}{number}", ages[0] + (ages[1] - ages[0]) * number / count
        region = chance.choice(REGIONS)
        is_right = chance.random() > (0.85 if region == bad else 0.04 if bad else 0.25)
        traces.append(
            trace(
                name,
                {"answer": "yes"},
                inputs={"question": "well?"},
                age=age,
                metadata={"region": region, **metadata(name, is_right)},
            )
        )
        facts[name] = age, region, is_right
    return traces, facts


def truth(bench, file, facts):
    bench.rows(f"qa/{file}.csv", "id,at,ok", *((name, ago(age - 0.01), ok) for name, (age, _, ok) in facts.items()))


def risks(bench, facts, as_of=None):
    found = {row["run_id"]: row["risk"] for row in bench.table("runs", as_of)}
    return {name: found[run_id(name)] for name in facts}


def by_region(bench, facts):
    found = risks(bench, facts)
    return {region: [found[name] for name in facts if facts[name][1] == region] for region in REGIONS}


def learned(bench, **options):
    """200 settled runs and 60 that wait. Returns the facts of both."""
    (old, settled), (new, waiting) = traffic("old", 200, **options), traffic("new", 60, (2, 1), **options)
    bench.runs(*old, *new)
    truth(bench, "old", settled)
    bench.run()
    return settled, waiting
