"""Loading a contract's evaluators once in a process of their own, before any run is bound to them."""

import os
import sys
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from types import CodeType, ModuleType

import msgspec

from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.core.processes import Child, Ended, serve
from recon_pipeline.core.records import canonical, hash_bytes, short_hash

LOAD_SECONDS = 120
_compiled: Callable[..., CodeType] = cache(compile)


class Trial(msgspec.Struct):
    failure: str | None = None
    needs: list[str] = []


_passed: dict[bytes, Trial] = {}


def load_module(evaluator: Evaluator) -> ModuleType:
    module = ModuleType(f"evaluator_{short_hash(hash_bytes(evaluator.source.encode()))}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(_compiled(evaluator.source, evaluator.use, "exec", dont_inherit=True), vars(module))
    return module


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
        hooks = vars(load_module(evaluator))
    except Exception as error:
        return Trial(f"{evaluator.use} cannot be loaded: {type(error).__name__}: {error}")
    try:
        if "validate_settings" in hooks:
            hooks["validate_settings"](**evaluator.settings)
        return Trial(needs=list(hooks["further_needs"](**evaluator.settings)) if "further_needs" in hooks else [])
    except Exception as error:
        return Trial(str(error))


def _answer(channel: Connection) -> None:
    for descriptor in (1, 2):  # what the file prints shows when it runs, and not in every job that loads it
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    channel.send_bytes(canonical(_try_here(msgspec.json.decode(channel.recv_bytes(), type=Evaluator))))


if __name__ == "__main__":
    serve(_answer)
