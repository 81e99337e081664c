"""An outcome source that is a query."""

from recon_pipeline.config.sources import Source
from recon_pipeline.config.strict_yaml import Strict


class Sql(Strict):
    url_env: str
    query: str


class SqlSource(Source):
    sql: Sql
