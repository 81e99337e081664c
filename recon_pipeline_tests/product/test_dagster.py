import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import dagster as dg
import pytest
import yaml
from dagster_duckdb import DuckDBResource

from recon_pipeline.definitions import build_definitions
from recon_pipeline.defs import sensors
from recon_pipeline.defs.instance import open_instance

from ..workbench import LABELS, RECON, ago, expecting, trace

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
    assert "state" in [column.name for column in metadata["dagster/column_schema"].schema.columns]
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


@pytest.mark.slow
def test_the_real_daemon_settles_a_pending_run_when_a_file_lands(bench, waiting):
    bench.run()
    assert bench.states("a") == ["PENDING"]
    (bench.root / "inbox/runs/1.jsonl").unlink()  # or the other sensor's job might do the settling
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = subprocess.Popen([RECON, "ui", "--port", str(port)], cwd=bench.root, start_new_session=True)
    try:
        bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))
        deadline = time.monotonic() + 240
        while bench.states("a") != ["CONFIRMED"] and ui.poll() is None and time.monotonic() < deadline:
            time.sleep(1)
        assert bench.states("a") == ["CONFIRMED"]
        with open_instance(bench.project) as instance:
            assert "recon_outcome_files" in [run.tags.get("dagster/sensor_name") for run in instance.get_runs()]
    finally:
        ui.terminate()
        try:
            ui.wait(30)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(ui.pid, signal.SIGKILL)
