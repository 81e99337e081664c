"""The states as people see them. This needs no ledger, so the command line starts without loading one."""

from collections.abc import Mapping

from recon_pipeline.core.records import State

REPLACED = "replaced"
"""Shown in the place of PASS where a later run took the outcome."""


def with_replaced_apart(states: Mapping[str, int], replaced: int) -> dict[str, int]:
    return {**states, str(State.PASS): states[State.PASS] - replaced, REPLACED: replaced}
