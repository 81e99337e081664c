"""The fields in which runs differ from the value that came for them."""

from collections.abc import Iterator
from functools import cache

import pyarrow as pa

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.records import parse_json
from recon_pipeline.ledger import Reader, Row, Table, sql_file
from recon_pipeline.ledger.views.value_fields import declared_fields
from recon_pipeline.reporting.breakdown.fields import field_names, overlap

_RUNS = pa.schema({"run_id": pa.string(), "contract": pa.string()})


def differing_fields(reader: Reader, states: list[Row]) -> dict[tuple[str, str], list[str]]:
    """By run id and contract, for a few rows of `current_states`."""
    columns = ("run_id", "contract", "outcome_batch", "outcome_line")
    wrong = [{name: row[name] for name in columns} for row in states if row["basis"] == "value" and not row["is_right"]]
    rows = reader.rows(sql_file(__package__, "differences"), runs=pa.Table.from_pylist(wrong)) if wrong else []
    contents = reader.content_of("comparison", rows)
    return {(row["run_id"], row["contract"]): contents.get(row["content_hash"], {}).get("differs", []) for row in rows}


def wrong_in(reader: Reader, runs: Table, field: str, masks: Masks) -> pa.Table:
    """Those that `field_figures` counts as wrong in a field, under the name that it shows."""
    compared = reader.arrow(
        f"""WITH compared AS MATERIALIZED ({sql_file(__package__, "differences")})
        SELECT run_id, contract, differs, reference FROM compared JOIN (
            SELECT hash AS content_hash, any_value(body) AS differs FROM content
            WHERE kind = 'comparison' AND hash IN (SELECT content_hash FROM compared) GROUP BY 1
        ) USING (content_hash) JOIN (
            SELECT hash AS outcome, any_value(body) AS reference FROM content
            WHERE kind = 'outcome' AND hash IN (SELECT outcome FROM compared) GROUP BY 1
        ) USING (outcome)""",
        runs=runs,
    )
    found = pa.Table.from_pylist(list(_wrong_in(compared, field, masks)), _RUNS)
    if not len(found):
        _require_field(reader, field, masks)
    return found


def _wrong_in(compared: pa.Table, field: str, masks: Masks) -> Iterator[Row]:
    overlaps = cache(overlap)
    for part in compared.to_batches(10_000):
        for row in part.to_pylist():
            differs, mask = parse_json(row["differs"]).get("differs", ()), masks.get(row["contract"])
            if not mask and not any(overlaps(field, other) for other in differs):
                continue
            reference = parse_json(row["reference"])["value"]
            wrong = [name for name in field_names(reference) if any(overlaps(name, other) for other in differs)]
            if field in (map(Masker(mask, reference).in_path, wrong) if mask else wrong):
                yield row


def _require_field(reader: Reader, field: str, masks: Masks) -> None:
    """Suggestions come from the settings, since a name in the data can be a person's."""
    known = set()
    for path, kind in (one for source in declared_fields(reader).values() for one in source.items()):
        name = ".".join(path)
        if kind == "json" and (not path or overlap(field, name)):
            return
        known |= {name, *(Masker(mask, None).in_path(name) for mask in masks.values())}
    if field not in known:
        raise ReconError(f"no source's value has the field `{field}`. {suggest(field, known)}")
