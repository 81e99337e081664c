"""Synthetic runs, and a way to test under both settings of a switch."""

from datetime import UTC, datetime, timedelta
from uuid import NAMESPACE_OID, uuid5

import pytest

START = datetime(2025, 3, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def uid(name):
    return str(uuid5(NAMESPACE_OID, str(name)))


def root(name, start=START, lasting=timedelta(seconds=2), **fields):
    return {
        "id": uid(name),
        "name": str(name),
        "run_type": "chain",
        "start_time": start,
        "end_time": lasting and start + lasting,
        "inputs": {"question": f"question {name}"},
        **fields,
    }


def child(parent, run_type, after=timedelta(seconds=1)):
    links = {"trace_id": parent["id"], "parent_run_id": parent["id"]}
    return root(f"{parent['name']}/{run_type}", parent["start_time"] + after, run_type=run_type, **links)


def roots(count):
    return [root(number, START + timedelta(seconds=10 * number)) for number in range(count)]


def either(switch):
    """A fixture that runs a test with the stand-in's switch off, and on."""

    @pytest.fixture(params=[False, True], ids=[f"not_{switch}", switch])
    def setting(request, langsmith):
        setattr(langsmith.switches, switch, request.param)
        return request.param

    return setting
