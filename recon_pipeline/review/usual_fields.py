"""The fields that a contract's truth and answers usually have, and their types."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.views.value_fields import FieldPath, declared_fields
from recon_pipeline.review.cells import Kind, kind_of

SAMPLE = 200
MIN_SHARE = 0.1
"""Of the latest values have a field that reviewers are asked for. A rarer name may be somebody's data."""


@dataclass(frozen=True)
class UsualFields:
    kinds: dict[FieldPath, Kind] = field(default_factory=dict)
    of_truth: dict[FieldPath, Kind] = field(default_factory=dict)

    def kind_at(self, path: FieldPath, of_answer: Kind) -> Kind:
        """The truth's type comes first, since the answer's may be its mistake. Text is only a source's default."""
        of_truth = self.of_truth.get(path, "unknown")
        if of_answer == "unknown":
            return self.kinds.get(path, "unknown")
        is_telling = of_truth in ("decimal", "date", "boolean") or (of_truth, of_answer) == ("text", "decimal")
        return of_truth if is_telling and of_answer != "json" else of_answer


def leaves(value: JsonObject, above: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    """A list is one."""
    for name, item in value.items():
        if isinstance(item, dict) and item:
            yield from leaves(item, (*above, name))
        else:
            yield (*above, name), item


def usual_fields(reader: Reader, contract: str) -> UsualFields:
    renamed = reader.pairs("FROM renamed_sources")
    expected = [renamed.get(one.source, one.source) for one in latest_snapshots(reader)[contract].terms.outcomes]
    declared = {source: fields for source, fields in declared_fields(reader).items() if source in expected}
    of_truth: dict[FieldPath, Kind] = {}
    for source, fields in declared.items():
        seen = _kinds(_latest_values(reader, source), MIN_SHARE) if "json" in fields.values() else {}
        for path, kind in fields.items():
            if kind == "json" and len(path) < 2:
                within = {one: its for one, its in seen.items() if one[: len(path)] == path}
                of_truth = (within or {path: "unknown"}) | of_truth
            else:
                of_truth.setdefault(path[:1], "json" if len(path) > 1 else cast(Kind, kind))
    of_truth.pop((), None)
    # That is how a value that is no object is stored.
    if {path[0] for path in of_truth} == {"answer"}:
        of_truth = {}
    known = {path: kind for path, kind in of_truth.items() if kind != "unknown"}
    return UsualFields(of_truth | _kinds(_latest_answers(reader, contract), 0) | known, of_truth)


def _latest_values(reader: Reader, source: str) -> list[Json]:
    rows = reader.rows(
        f"""SELECT content_hash FROM delivered_rows
        WHERE kind = 'stated' AND part = 0 AND batch IN (SELECT batch FROM current_files WHERE source = $source)
        ORDER BY batch DESC, line DESC LIMIT {SAMPLE}""",
        source=source,
    )
    return [body["value"] for body in reader.content("outcome", (row["content_hash"] for row in rows)).values()]


def _latest_answers(reader: Reader, contract: str) -> list[Json]:
    rows = reader.rows(
        f"""SELECT content_hash, batch FROM judgements WHERE contract = $contract
        ORDER BY started_at DESC, run_id, batch LIMIT {SAMPLE}""",
        contract=contract,
    )
    return [(body.get("mapped") or {}).get("answer") for body in reader.content_of("judgement", rows).values()]


def _kinds(values: Sequence[Json], min_share: float) -> dict[FieldPath, Kind]:
    counts: dict[FieldPath, Counter[Kind]] = defaultdict(Counter)
    for value in values:
        for path, item in leaves(value) if isinstance(value, dict) else ():
            counts[path][kind_of(item)] += 1
    return {
        path: max(sorted(kinds), key=lambda kind: (kind != "unknown", kinds[kind]))
        for path, kinds in sorted(counts.items())
        if kinds.total() >= min_share * len(values)
    }
