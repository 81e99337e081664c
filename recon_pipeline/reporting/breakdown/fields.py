"""How often each field of the compared values is wrong."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.records import Json, parse_json
from recon_pipeline.ledger import Reader, sql_file
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.reporting.breakdown.records import FieldFigures
from recon_pipeline.stats.estimates import rate
from recon_pipeline.stats.runs import Runs

MAX_FIELDS = 200


def field_figures(reader: Reader, runs: Runs, mask: Mask | None) -> list[FieldFigures]:
    """The one with the most wrong runs first. A comparison counts if its evaluator names the fields that differ."""
    places = pa.table({"position": runs.position, "group": runs.group})
    compared = reader.arrow(sql_file(__package__, "compared"), population=POPULATION, runs=places)
    naming = {key for key, one in load_snapshots(reader).items() if one.terms.compare.use == "fields"}
    naming |= set(compared["contract_hash"].filter(compared["differs"].is_valid()).to_pylist())
    results: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    for part in compared.to_batches(10_000):
        for row in part.to_pylist():
            if row["contract_hash"] not in naming or not (row["passed"] or row["differs"]):
                continue
            reference, differs = parse_json(row["reference"]), parse_json(row["differs"] or "[]")
            # A name comes out of the user's data, and can be a person's.
            shown = Masker(mask, reference).in_path if mask else str
            wrong: dict[str, bool] = defaultdict(bool)
            for name in set(field_names(reference)):
                wrong[shown(name)] |= any(overlap(name, other) for other in differs)
            for name, is_wrong in wrong.items():
                results[name].append((row["group"], is_wrong))
    figures = []
    for name in sorted(results, key=lambda name: (-len(results[name]), name))[:MAX_FIELDS]:
        groups, is_wrong = np.array(results[name]).T
        figures.append(FieldFigures(name, len(groups), int(is_wrong.sum()), rate(1 - is_wrong, groups)))
    return sorted(figures, key=lambda one: (-one.wrong, one.field))


def overlap(field: str, other: str) -> bool:
    """Whether one of two dotted names is the other, or lies within it."""
    return f"{field}.".startswith(f"{other}.") or other.startswith(f"{field}.")


def field_names(value: Json, path: str = "") -> Iterator[str]:
    """As `fields` names them: dotted, and alike for all the items of a list."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from field_names(item, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value:
        for item in value:
            yield from field_names(item, path)
    elif path:
        yield path
