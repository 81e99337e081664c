import warnings

import pytest

from recon_pipeline.langsmith.connection import Connection


@pytest.fixture
def connection(langsmith):
    """Retries without waiting, and turns the SDK's warnings into errors."""
    with (
        warnings.catch_warnings(),
        Connection(langsmith.url, langsmith.api_key, pauses=[0] * 8) as connection,
    ):
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)
        yield connection
