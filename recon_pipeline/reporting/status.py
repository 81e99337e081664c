"""States, accuracy and health, for `recon status`."""

from dataclasses import asdict
from typing import Any

from recon_pipeline.core.records import JsonObject, State
from recon_pipeline.langsmith.outbox import outbox_counts
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.clock import last_time
from recon_pipeline.ledger.views.alerts import Alert, latest_alerts
from recon_pipeline.ledger.views.gate_runs import gate_runs
from recon_pipeline.ledger.views.population import runs_by_contract
from recon_pipeline.reporting.alerts import summary_and_alerts
from recon_pipeline.reporting.conversations import conversation_counts
from recon_pipeline.reporting.idle_contracts import idle_contracts
from recon_pipeline.reporting.judge_health import judge_health
from recon_pipeline.reporting.replaced_runs import replaced_counts, replaced_runs
from recon_pipeline.reporting.risk.status import risk_statuses
from recon_pipeline.reporting.shown_states import with_replaced_apart
from recon_pipeline.reporting.source_health import source_health
from recon_pipeline.stats.summary import Summary


def state_counts(reader: Reader) -> dict[str, dict[str, int]]:
    """By contract, as people are shown them."""
    replaced = replaced_counts(reader)
    return {name: with_replaced_apart(states, replaced.get(name, 0)) for name, states in _states(reader).items()}


def _states(reader: Reader) -> dict[str, dict[str, int]]:
    """Production runs by contract and state. Each row of `states` adds one run to a state and may take one away."""
    contracts = reader.column("SELECT contract FROM current_pins ORDER BY 1")
    counts = {contract: dict.fromkeys(map(str, State), 0) for contract in contracts}
    for row in reader.rows(
        """SELECT contract, state, previous_state, count(*) AS runs FROM states WHERE NOT is_gate_case GROUP BY ALL
        UNION ALL
        SELECT s.contract, s.state, NULL, -count(*) FROM merges m
        JOIN states s ON (s.run_id, s.contract, s.batch) = (m.run_id, m.contract, m.state) GROUP BY 1, 2"""
    ):
        counts[row["contract"]][row["state"]] += row["runs"]
        if row["previous_state"]:
            counts[row["contract"]][row["previous_state"]] -= row["runs"]
    return counts


def status(reader: Reader) -> JsonObject:
    pins = reader.pairs("SELECT contract, contract_hash FROM current_pins")
    judges = judge_health(reader)
    runs, recorded = runs_by_contract(reader), latest_alerts(reader)
    findings = reader.pairs(
        "SELECT contract, count(DISTINCT finding) FROM current_investigations WHERE status = 'open' GROUP BY 1"
    )
    gated, idle = gate_runs(reader), idle_contracts(reader)
    replaced, conversations = replaced_runs(reader), conversation_counts(reader)
    risks = risk_statuses(reader)
    return {
        "as_of": reader.now,
        "last_recorded_at": last_time(reader),
        "contracts": {
            contract: {
                "contract_hash": pins[contract],
                "states": states,
                "replaced": asdict(replaced[contract]) if contract in replaced else None,
                "conversations": asdict(conversations[contract]) if contract in conversations else None,
                "selects_nothing": idle.get(contract),
                **_accuracy(*summary_and_alerts(contract, runs[contract], recorded, is_active=bool(pins[contract]))),
                "risk": asdict(risks[contract]),
                "findings_open": findings.get(contract, 0),
                "checks": {judge.check: asdict(judge) for judge in judges if judge.contract == contract},
            }
            for contract, states in _states(reader).items()
        },
        "sources": {source.source: asdict(source) for source in source_health(reader)},
        "reviews_open": reader.pairs(
            "SELECT contract, count(*) FROM unanswered_picks WHERE expires_at > $now GROUP BY 1"
        ),
        "outbox": outbox_counts(reader),
        "gate": {"runs": len(gated)}
        | {
            name: [run.commit for run in gated if run.late.outcome == name]
            for name in ("held", "overturned", "undecided")
        },
    }


def _accuracy(summary: Summary, alerts: list[Alert]) -> JsonObject:
    beside = asdict(summary.overall, dict_factory=_shown)
    releases = [(name, asdict(release, dict_factory=_shown)) for name, release in summary.releases.items()]
    return {
        "now": asdict(summary.now),
        "alerts": [{"kind": alert.kind, "message": alert.message} for alert in alerts if not alert.is_over],
        "accuracy": beside.pop("accuracy"),
        "no_accuracy_because": beside.pop("reason"),
        "evidence": beside | {"caution": summary.caution},
        "forecast": summary.forecast and asdict(summary.forecast),
        "forecast_period": summary.forecast_period,
        "fall": summary.fall and asdict(summary.fall),
        "releases": [{"release": name, **release.pop("figures"), **release} for name, release in releases],
        "periods": [
            {summary.grain: start, **asdict(figures, dict_factory=_shown)} for start, figures in summary.periods.items()
        ],
    }


def _shown(fields: list[tuple[str, Any]]) -> JsonObject:
    return {name: value for name, value in fields if name != "counted_before"}
