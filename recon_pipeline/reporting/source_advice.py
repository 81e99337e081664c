"""How fresh each source's truth is, and what to do about a source that is in trouble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.source_health import SourceHealth, source_health
from recon_pipeline.stats.accuracy import MAX_OPEN, MIN_LABELS
from recon_pipeline.stats.summary import Figures

_SOURCES = """SELECT source, kind, (settings ->> 'feedback') IS NOT NULL AS is_feedback, latest_truth_at,
    source IN (SELECT source FROM keys_by_source) AS has_runs
FROM current_sources LEFT JOIN (
    SELECT source, max(least(observed_at, first_read_at)) AS latest_truth_at FROM (
        SELECT f.source, folded_key, observed_at, r.first_read_at
        FROM delivered_rows r JOIN current_files f USING (batch) WHERE r.kind = 'stated'
    ) SEMI JOIN keys_by_source USING (source, folded_key) GROUP BY 1
) USING (source)"""


class Trouble(NamedTuple):
    kind: str
    what: str
    remedy: str = ""
    """Empty where `what` names it."""

    @property
    def stops_truth(self) -> bool:
        return self.kind not in ("rejected", "shared_key")


@dataclass(frozen=True)
class SourceState:
    health: SourceHealth
    kind: str
    is_feedback: bool
    latest_truth_at: datetime | None
    """Of the rows whose key some run has."""
    has_runs: bool
    contracts: list[str]
    """Those that expect it."""

    @property
    def name(self) -> str:
        return self.health.source

    @property
    def troubles(self) -> list[Trouble]:
        # Rows that have come before any run can match none.
        return [one for one in self._troubles() if self.has_runs or one.kind == "rejected"]

    def _troubles(self) -> Iterator[Trouble]:
        health, concerns = self.health, self.health.concerns
        if self.is_feedback:
            deliver = "Check that this feedback is still given in LangSmith, under the key in `recon.yaml`"
        elif health.query:
            deliver = "Check its database and its `sql` in `recon.yaml`, and run `recon run`"
        elif health.files:
            deliver = f"Check the export that fills `inbox/{self.name}/` or its own `folder`, and run `recon run`"
        else:
            deliver = f"Put its files in `inbox/{self.name}/` or its own `folder`, and run `recon run`"
        if "quiet" in concerns:
            yield Trouble("quiet", concerns["quiet"], deliver)
        elif not health.files:
            yield Trouble("no_file", "nothing has come yet", deliver)
        if "match_rate" in concerns and self.latest_truth_at:
            remedy = (
                "Either the keys have changed their form, or the latest runs are not read; `recon check` shows both"
            )
            yield Trouble("match_rate", concerns["match_rate"], remedy)
        elif "match_rate" in concerns:
            remedy = "Correct `key` in `recon.yaml`, or in the contract and then run `recon rejudge`"
            yield Trouble("match_rate", concerns["match_rate"], remedy)
        elif health.rows and health.match_rate is None and self.kind != "event" and "rejected" not in concerns:
            remedy = "`recon export outcomes` says why; check the source's `where` in `recon.yaml`"
            yield Trouble("unusable", "none of its rows can be used", remedy)
        if "early" in concerns:
            yield Trouble("early", concerns["early"])
        if "shared_key" in concerns:
            yield Trouble("shared_key", concerns["shared_key"])
        if "rejected" in concerns:
            remedy = "It gives each row's reason. Correct the file, or the source in `recon.yaml`"
            yield Trouble("rejected", concerns["rejected"], remedy)


def source_states(reader: Reader) -> list[SourceState]:
    renamed = reader.pairs("SELECT source, renamed_to FROM renamed_sources")
    expected = {
        contract: {renamed.get(one.source, one.source) for one in snapshot.terms.outcomes}
        for contract, snapshot in latest_snapshots(reader).items()
    }
    rows = {row.pop("source"): row for row in reader.rows(_SOURCES)}
    return [
        SourceState(one, **rows[one.source], contracts=[name for name, own in expected.items() if one.source in own])
        for one in source_health(reader)
    ]


def why_no_estimate(figures: Figures, sources: Sequence[SourceState], *, expects_outcomes: bool) -> str | None:
    """The statistics advise reviews, which is no help where truth is lacking because a source fails to bring it."""
    lacking = figures.runs - figures.labels
    if figures.accuracy or not lacking or (lacking <= MAX_OPEN * figures.runs and figures.labels >= MIN_LABELS):
        return figures.reason
    gap = f"{lacking:,} of {figures.runs:,} runs have no truth"
    if not expects_outcomes:
        return (
            f"{gap}, and the contract has no `outcomes`. Add a source of truth to `recon.yaml` and name it there, "
            "or answer the random review sample (`recon review`)"
        )
    # A few bad rows or keys explain a gap only if no truth at all has got through.
    failing = [one.name for one in sources if any(each.stops_truth or not figures.labels for each in one.troubles)]
    if failing:
        return f"{gap}. It is not arriving from {' or '.join(f'`{name}`' for name in failing)}; fix that first"
    return figures.reason
