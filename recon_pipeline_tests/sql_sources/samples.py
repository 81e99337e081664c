from recon_pipeline.config.sql_source import SqlSource

EVENTS = {"key": ["id"], "observed_at": "at", "event": "wrong"}
SO_FAR = {"key": ["id"], "observed_at": "at", "label": {"column": "n", "wrong": {"above": 0}, "so_far": "right"}}
SUMS = {"key": ["id"], "observed_at": "at", "value": {"total": {"column": "n", "type": "decimal", "combine": "sum"}}}


def queried(settings, query, **more):
    return settings | {"sql": {"url_env": "DB_URL", "query": query, **more}}


def source(settings, query, **more):
    return SqlSource.model_validate(queried(settings, query, **more))


def fill(db, table, *rows):
    """Makes these the rows of a SQLite table with the columns id, at and n."""
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id, at, n)")
    db.execute(f"DELETE FROM {table}")
    db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)
