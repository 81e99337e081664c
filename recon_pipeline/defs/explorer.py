"""The page of the explorer that goes with each asset."""

SERVED_EXPLORER = "RECON_SERVED_EXPLORER"
"""Its address, in the environment that `recon ui` gives Dagster. So assets have their link before the next job."""

PAGES = {
    "contract_snapshots": "/",
    "production_runs": "/runs",
    "delayed_outcomes": "/runs?truth=any",
    "review_labels": "/review",
    "judge_scores": "/runs?verdict=fail",
    "reconciliations": "/runs",
    "risk_model": "/runs?state=PENDING",
    "review_queue": "/review",
    "investigations": "/",
    "quality_report": "/",
    "dataset_examples": "/runs?state=CONFIRMED,DISAGREED",
}
