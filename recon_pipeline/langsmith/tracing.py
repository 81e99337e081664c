"""Keeping an application's traces in this process, where the gate can read them, instead of uploading them."""

from typing import Any

from recon_pipeline.core.records import JsonObject

TRACING_OFF = {
    f"{prefix}_{name}": "false" for prefix in ("LANGSMITH", "LANGCHAIN") for name in ("TRACING", "TRACING_V2")
}
"""For the environment, so that nothing is uploaded before `keep_traces`, or by the application's subprocesses."""
_KEPT = ("name", "run_type", "inputs", "outputs", "error")


def keep_traces(runs: dict[str, JsonObject]) -> None:
    """From now on every traced run goes into `runs`, by id. For a process that does nothing else with LangSmith.

    The SDK's own local mode still uploads LangChain's runs, and those of a client that the application made.
    Every tracer ends in these two methods.
    """
    from langsmith import Client, configure

    def keep(_client: Client, run_id: object = None, **fields: Any) -> None:
        kept = {name: fields[name] for name in _KEPT if fields.get(name) is not None}
        if metadata := (fields.get("extra") or {}).get("metadata"):
            kept["metadata"] = metadata
        runs.setdefault(str(run_id or fields.get("id")), {}).update(kept)

    def keep_new(client: Client, name: str, inputs: Any, run_type: str, **fields: Any) -> None:
        keep(client, name=name, inputs=inputs, run_type=run_type, **fields)

    Client.create_run = keep_new  # type: ignore[method-assign, assignment]
    Client.update_run = keep  # type: ignore[method-assign, assignment]
    # A client that batches would ask the server for its settings.
    configure(enabled=True, client=Client(api_key="unused", auto_batch_tracing=False, info={}))
