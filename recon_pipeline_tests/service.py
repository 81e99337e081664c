"""`recon ui` in a process of its own, and what its pages ask of it."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from recon_pipeline.defs.origin import LOCATION

from .servers import free_port, wait_until
from .workbench import RECON

REPOSITORY = {"repositoryLocationName": LOCATION, "repositoryName": "__repository__"}
_LINKS = """query($asset: String!) {assetNodeOrError(assetKey: {path: [$asset]}) {
    ... on AssetNode {metadataEntries {... on UrlMetadataEntry {url}}}
}}"""
_RUNS = """query($filter: RunsFilter) {runsOrError(filter: $filter) {... on Runs {results {
    runId status parentRunId tags {key value}
}}}}"""
_CHECK = """query($asset: String!, $name: String!) {
    assetCheckExecutions(assetKey: {path: [$asset]}, checkName: $name, limit: 1) {status evaluation {description}}
}"""
_LOG = """query($run: ID!) {logsForRun(runId: $run) {... on EventConnection {events {
    ... on LogMessageEvent {level message}
    ... on ExecutionStepFailureEvent {level error {message}}
}}}}"""
_LAUNCH = """mutation($what: ExecutionParams!) {
    launchRun(executionParams: $what) {... on LaunchRunSuccess {run {runId}}}
}"""
_AGAIN = """mutation($run: String!) {
    launchRunReexecution(reexecutionParams: {parentRunId: $run, strategy: ALL_STEPS}) {
        ... on LaunchRunSuccess {run {runId}}
    }
}"""
_TICKS = """query($sensor: SensorSelector!) {
    sensorOrError(sensorSelector: $sensor) {... on Sensor {sensorState {ticks(limit: 9) {status}}}}
}"""


@dataclass
class Service:
    process: subprocess.Popen
    port: int
    log: Path

    def ask(self, query, **variables):
        assert self.process.poll() is None, self.log.read_text()
        body = {"query": query, "variables": variables}
        reply = httpx.post(f"http://127.0.0.1:{self.port}/graphql", json=body, trust_env=False, timeout=60)
        [answer] = reply.raise_for_status().json()["data"].values()
        return answer

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.ask(_LINKS, asset="reconciliations")

    def links(self, asset):
        return [entry["url"] for entry in self.ask(_LINKS, asset=asset)["metadataEntries"] if entry]

    def runs(self, **filter):
        """The latest first."""
        found = self.ask(_RUNS, filter=filter)["results"]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found]

    def ended(self, run_id):
        [run] = self.wait_until(lambda: self.runs(runIds=[run_id], statuses=["SUCCESS", "FAILURE"]))
        return run

    def check(self, asset, name, status):
        """Its text, once it has that status."""
        ask = lambda: [one for one in self.ask(_CHECK, asset=asset, name=name) if one["status"] == status]  # noqa: E731
        return self.wait_until(ask)[0]["evaluation"]["description"]

    def said(self, run_id, level):
        events = [event for event in self.ask(_LOG, run=run_id)["events"] if event.get("level") == level]
        return [event.get("error", event)["message"] for event in events]

    def launch(self, job, config):
        what = {"selector": REPOSITORY | {"jobName": job}, "runConfigData": config}
        return self.ended(self.ask(_LAUNCH, what=what)["run"]["runId"])

    def execute_again(self, run_id):
        return self.ended(self.ask(_AGAIN, run=run_id)["run"]["runId"])

    def ticks(self, sensor):
        ticks = self.ask(_TICKS, sensor=REPOSITORY | {"sensorName": sensor})["sensorState"]["ticks"]
        return [tick["status"] for tick in ticks if tick["status"] != "STARTED"]

    def end(self, number):
        """Returns once all that it started has ended too."""
        parts = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(number)
        self.process.wait(60)
        wait_until(lambda: all(map(_is_gone, parts)), 30)

    def wait_until(self, is_so):
        return wait_until(is_so, 180, pause=0.5)


def _is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def serving(bench, *options):
    port, log = free_port(), bench.root / "ui.log"
    command = [RECON, "ui", "--port", str(port), *map(str, options)]
    with log.open("w") as file:
        process = subprocess.Popen(
            command,
            cwd=bench.root,
            stdout=file,
            stderr=file,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
        )
    try:
        service = Service(process, port, log)
        service.wait_until(service.is_up)
        yield service
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
