import warnings

import pytest

from recon_pipeline.langsmith import connection


@pytest.fixture(autouse=True)
def strict_and_quick(langsmith, monkeypatch):
    """The SDK's warnings are errors, and retries do not wait."""
    monkeypatch.setattr(connection.Connection.__init__, "__defaults__", (None, [0] * len(connection.PAUSES)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)
        yield
