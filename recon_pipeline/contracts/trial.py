"""Loading a contract's evaluators once in a process of their own, before any run is bound to them."""

import os
from multiprocessing.connection import Connection

import msgspec

from recon_pipeline.contracts.evaluator_files import Parameter, definition_of
from recon_pipeline.contracts.functions import load_module, parameters_in
from recon_pipeline.contracts.snapshot import EVALUATE, Evaluator, split_use
from recon_pipeline.core.processes import Child, Ended, serve
from recon_pipeline.core.records import canonical

LOAD_SECONDS = 120


class Trial(msgspec.Struct):
    failure: str | None = None
    needs: list[str] = []
    parameters: list[Parameter] = []
    """Of a function that has no `def`."""


_passed: dict[bytes, Trial] = {}


def try_out(evaluator: Evaluator) -> Trial:
    if evaluator.is_built_in:
        return _try_here(evaluator)
    if (request := canonical(evaluator)) in _passed:
        return _passed[request]
    child = Child(__name__)
    try:
        trial = msgspec.json.decode(child.ask(request, LOAD_SECONDS), type=Trial)
        return trial if trial.failure else _passed.setdefault(request, trial)
    except Ended as ended:
        cause = (
            f"did not load within {LOAD_SECONDS} s" if ended.code is None else "ended the process when it was loaded"
        )
        return Trial(f"{evaluator.use} {cause}")
    finally:
        child.end()


def _try_here(evaluator: Evaluator) -> Trial:
    try:
        module = load_module(evaluator.use, evaluator.source)
    except Exception as error:
        return Trial(f"{evaluator.use} cannot be loaded: {type(error).__name__}: {error}")
    function = split_use(evaluator.use)[1]
    hooks = vars(module) if function == EVALUATE else {}
    try:
        parameters = [] if definition_of(function, evaluator.source) else parameters_in(module, evaluator.use)
        if "validate_settings" in hooks:
            hooks["validate_settings"](**evaluator.settings)
        needs = list(hooks["further_needs"](**evaluator.settings)) if "further_needs" in hooks else []
        return Trial(None, needs, parameters)
    except Exception as error:
        return Trial(str(error))


def _answer(channel: Connection) -> None:
    for descriptor in (1, 2):  # what the file prints shows when it runs, and not in every job that loads it
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    channel.send_bytes(canonical(_try_here(msgspec.json.decode(channel.recv_bytes(), type=Evaluator))))


if __name__ == "__main__":
    serve(_answer)
