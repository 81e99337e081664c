"""Loading a contract's evaluators once in a process of their own, before any run is bound to them."""

import subprocess
import sys
from contextlib import redirect_stdout
from types import ModuleType

import msgspec

from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.records import canonical, hash_bytes, short_hash

LOAD_SECONDS = 120


class Trial(msgspec.Struct):
    failure: str | None = None
    needs: list[str] = []


def load_module(evaluator: Evaluator) -> ModuleType:
    module = ModuleType(f"evaluator_{short_hash(hash_bytes(evaluator.source.encode()))}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(evaluator.source, evaluator.use, "exec", dont_inherit=True), vars(module))
    return module


def try_out(evaluator: Evaluator) -> Trial:
    if evaluator.is_built_in:
        return _try_here(evaluator)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=canonical(evaluator),
            capture_output=True,
            timeout=LOAD_SECONDS,
        )
        return msgspec.json.decode(done.stdout.splitlines()[-1], type=Trial)
    except subprocess.TimeoutExpired:
        return Trial(f"{evaluator.use} did not load within {LOAD_SECONDS} s")
    except (IndexError, msgspec.DecodeError):
        return Trial(f"{evaluator.use} ended the process when it was loaded")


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


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        trial = _try_here(msgspec.json.decode(sys.stdin.buffer.read(), type=Evaluator))
    sys.stdout.buffer.write(b"\n" + canonical(trial))
