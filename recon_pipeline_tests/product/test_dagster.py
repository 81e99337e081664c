import time
from logging import INFO, WARNING
from pathlib import Path

import dagster as dg
import pytest
import yaml
from dagster_duckdb import DuckDBResource

from recon_pipeline.definitions import build_definitions
from recon_pipeline.defs import sensors, shown
from recon_pipeline.defs.steps import LOOP, delayed_outcomes
from recon_pipeline.reporting.source_health import source_health

from ..workbench import LABELS, ago, expecting, trace

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def waiting(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"))


def test_the_graph_loads_without_settings_and_everything_is_on(tmp_path):
    definitions = build_definitions(str(tmp_path / "nowhere"))
    specs = definitions.resolve_all_asset_specs()
    after_settling = {name: {"reconciliations"} for name in ("risk_model", "investigations", "dataset_examples")}
    parents = {spec.key.path[0]: {dep.asset_key.path[0] for dep in spec.deps} for spec in specs if spec.deps}
    assert parents == after_settling | {
        "judge_scores": {"contract_snapshots", "production_runs"},
        "reconciliations": {"judge_scores", "delayed_outcomes", "review_labels"},
        "langsmith_datasets": {"dataset_examples"},
        "quality_report": {"reconciliations", "investigations", "risk_model"},
        "review_queue": {"reconciliations", "risk_model"},
        "langsmith_feedback": {"reconciliations", "risk_model"},
    }
    assert all(spec.description and spec.group_name != "default" for spec in specs)
    assert {one.default_status.value for one in (*definitions.sensors, *definitions.schedules)} == {"RUNNING"}
    assert all(one.description for one in (*definitions.sensors, *definitions.schedules))
    assert isinstance(definitions.resources["recon_ledger"], DuckDBResource) and not list(tmp_path.iterdir())
    on_outcomes = {
        key.path[0] for key in definitions.resolve_job_def("recon_outcomes").asset_layer.executable_asset_keys
    }
    assert "reconciliations" in on_outcomes and not on_outcomes & {"production_runs", "judge_scores"}


def test_the_checkout_and_the_package_configure_dagster_alike():
    packaged = (CHECKOUT / "recon_pipeline/defs/dagster.yaml").read_text()
    assert (CHECKOUT / "dagster.yaml").read_text() == packaged and yaml.safe_load(packaged)["telemetry"] == {
        "enabled": False
    }


def test_the_assets_join_another_project_and_a_refused_file_blocks_nothing(bench, waiting):
    @dg.asset(deps=["reconciliations"])
    def confirmed(recon_ledger: dg.ResourceParam[DuckDBResource]):
        with recon_ledger.get_connection() as db:
            return db.sql("SELECT count(*) FROM current_states WHERE state = 'CONFIRMED'").fetchall()[0][0]

    bench.rows("qa/good.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "perhaps"))
    bench.write("inbox/qa/bad.csv", "other,columns\n1,2\n")
    merged = dg.Definitions.merge(dg.Definitions([confirmed]), build_definitions(str(bench.root)))
    result = merged.resolve_implicit_global_asset_job_def().execute_in_process()
    assert result.output_for_node("confirmed") == 1
    failed = {
        (check.asset_key.path[0], check.check_name)
        for check in result.get_asset_check_evaluations()
        if not check.passed
    }
    assert failed == {("delayed_outcomes", "all_processed"), ("delayed_outcomes", "no_rejected_rows")}
    metadata = result.asset_materializations_for_node("reconciliations")[0].metadata
    assert (metadata["CONFIRMED"].value, metadata["PENDING"].value, metadata["dagster/row_count"].value) == (1, 0, 1)
    assert "state" in [column.name for column in metadata["columns"].schema.columns]
    for leaf in ("langsmith_feedback", "langsmith_datasets"):
        assert (
            not result.asset_materializations_for_node(leaf)
            and "Off" in result.asset_observations_for_node(leaf)[0].description
        )


def test_a_sensor_waits_for_a_file_to_stop_growing_and_ignores_temporary_ones(bench, waiting, monkeypatch):
    resources, clock, cursors = build_definitions(str(bench.root)).resources, [time.time()], {}
    monkeypatch.setattr("recon_pipeline.core.folders.time.time", lambda: clock[0])

    def fires(sensor, seconds_later):
        clock[0] = time.time_ns() / 1e9 + seconds_later
        context = dg.build_sensor_context(
            dg.DagsterInstance.ephemeral(), cursor=cursors.get(sensor.name), resources=resources
        )
        tick = sensor.evaluate_tick(context)
        cursors[sensor.name] = tick.cursor
        return bool(tick.run_requests)

    outcomes, exports = sensors.recon_outcome_files, sensors.recon_run_exports
    bench.write("inbox/qa/~$a.xlsx", "x")
    assert [fires(outcomes, 60), fires(exports, 0), fires(exports, 60), fires(exports, 60)] == [
        False,
        False,
        True,
        False,
    ]
    bench.write("inbox/qa/a.csv", "id,at")
    assert [fires(outcomes, 0), fires(outcomes, 60), fires(outcomes, 60), fires(exports, 60)] == [
        False,
        True,
        False,
        False,
    ]


def test_each_step_says_what_it_did_and_each_page_has_the_answer(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"), trace("b", {"answer": "secret"}))
    bench.run()
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "no"), ("secret", ago(1), "secret"))
    job, instance = build_definitions(str(bench.root)).resolve_job_def("recon_loop"), dg.DagsterInstance.ephemeral()
    result = job.execute_in_process(instance=instance)
    log = instance.all_logs(result.run_id)
    said = {(entry.step_key, entry.level, entry.user_message) for entry in log if not entry.is_dagster_event}
    moved = "Of the app runs, 1 went from PENDING to CONFIRMED, 1 went from PENDING to DISAGREED."
    assert {("production_runs", INFO, "Nothing new."), ("reconciliations", INFO, moved)} <= said
    assert [step for step, level, text in said if level == WARNING and "1 rejected" in text] == ["delayed_outcomes"]
    assert {step for step, _, _ in said} == {step.__name__ for step in LOOP} and "secret" not in str(log)

    states, found = (
        result.asset_materializations_for_node(one)[0].metadata for one in ("reconciliations", "investigations")
    )
    assert next(iter(states)) == "states" and states["app: DISAGREED"].value == 1
    assert next(iter(found.values())).value.startswith("1 app run: passed the checks, but wrong")


def test_every_column_of_an_assets_table_is_described(bench):
    described = yaml.safe_load((CHECKOUT / "recon_pipeline/defs/columns.yaml").read_text())
    for table in described.keys() - {"any"}:
        columns = shown.table(bench.job(), table, None, {})["dagster/column_schema"].columns
        assert all(column.description for column in columns) and described[table].keys() <= {c.name for c in columns}


@pytest.mark.parametrize(
    ("name", "key", "is_put_right"), [("1.csv", "b", True), ("2.csv", "b", True), ("2.csv", "c", False)]
)
def test_a_rejected_row_is_put_right_by_its_files_next_version_or_by_its_key(bench, waiting, name, key, is_put_right):
    def warns():
        delayed_outcomes(bench.job())
        with bench.ledger.read() as reader:
            return "rejected" in source_health(reader)[0].concerns

    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "perhaps"))
    assert warns()
    bench.rows(f"qa/{name}", "id,at,ok", (key, ago(1), "no"))
    assert warns() != is_put_right


def test_links_to_folders_are_followed_once(bench, waiting):
    bench.rows("../share/1.csv", "id,at,ok", ("a", ago(1), "yes"))
    (bench.root / "inbox/qa").mkdir()
    for link in ("inbox/qa/march", "inbox/qa/same", "share/circle"):
        (bench.root / link).symlink_to(bench.root / "share")
    assert bench.run().counts["rows"] == 1 and bench.states("a") == ["CONFIRMED"]
