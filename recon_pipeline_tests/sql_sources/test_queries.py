"""Running a query, without a ledger."""

import socket
import sys
import traceback
from datetime import UTC, date, datetime

import pytest
from pydantic import ValidationError

from recon_pipeline.config.sql_source import Sql
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import results
from recon_pipeline.outcomes.sql.database import Database
from recon_pipeline.outcomes.sql.reading import query_outcomes
from recon_pipeline.outcomes.sql.statement import parse_statement

from ..servers import free_port
from ..workbench import LABELS
from .samples import EVENTS, SUMS, fill, source

slow = pytest.mark.slow


def rows_of(query, root, **settings):
    return Database.of(Sql(url_env="DB_URL", query=query, **settings), root, "UTC").fetch(query).rows


def refusal(query, root, **settings):
    with pytest.raises(ReconError) as raised:
        rows_of(query, root, **settings)
    assert raised.value.__context__ is None
    whole = "".join(traceback.format_exception(raised.value))
    assert not any(secret in whole for secret in ("-secret", "127.0.0.1", "hidden"))
    return str(raised.value)


@pytest.mark.parametrize(
    ("dialect", "query", "names_since"),
    [
        ("sqlite", "SELECT 1 WHERE at >= :since;", True),
        ("sqlite", "SELECT ':since', \":since\", [:since] -- :since; it's\n/* :since; */", False),
        ("sqlite", "SELECT 'a\\' WHERE at > :since_then OR at > :SINCE", True),
        ("postgresql", "SELECT at::since, $a$ :since; $a$, E'\\' :since' /* /* */ :since */", False),
        ("postgresql", "(SELECT :since::date); -- done", True),
        ("mysql", "SELECT 'it\\'s :since;' # :since", False),
    ],
)
def test_since_counts_only_as_code(dialect, query, names_since):
    assert parse_statement(query, dialect).names_since == names_since


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT 1; COMMIT; DELETE FROM t", "several statements"),
        ("DELETE FROM t RETURNING *", "may only read"),
        ("VACUUM INTO 'copy.db'", "may only read"),
        ("-- nothing", "may only read"),
        ("WITH x AS (SELECT 1) DELETE FROM t RETURNING *", "may only read, and the database refused it"),
        ("SELECT * FROM tickets", "no such table: `tickets`"),
        ("SELECT ok FROM t", "no such column: `ok`"),
        ("SELECT * FROM t WHERE", "syntax error"),
        ("SELECT * FROM t WHERE at > :start", "other than `:since`"),
        ("SELECT json_extract('{}', id) FROM t", "reported OperationalError SQLITE_ERROR"),
        ("SELECT CAST(id || x'ff' AS TEXT) FROM t", "not UTF-8"),
    ],
)
def test_sqlite_refuses_with_the_cause_and_changes_nothing(sqlite, tmp_path, query, cause):
    fill(sqlite, "t", ("hidden", "", 1))
    assert cause in refusal(query, tmp_path)
    assert sqlite.execute("SELECT count(*) FROM t").fetchone() == (1,)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("", "DB_URL is not set"),
        ("host=hidden password=a-secret", "holds no database address"),
        ("postgresql://hidden:a-secret@127.0.0.1:hidden/db", "holds no database address"),
        ("sqlite:///hidden.db", "does not exist"),
        ("postgres://hidden:a-secret@127.0.0.1:PORT/hidden", "cannot be reached"),
        ("mysql://hidden:a-secret@127.0.0.1:PORT/db", "pip install pymysql"),
        ("nodb://hidden:a-secret@127.0.0.1:PORT/db", "install its dialect"),
    ],
)
def test_a_bad_address_is_explained_and_not_shown(tmp_path, monkeypatch, address, cause):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    monkeypatch.setenv("DB_URL", address.replace("PORT", str(free_port())))
    assert cause in refusal("SELECT 1", tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_extra_is_named_if_its_driver_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("DB_URL", f"postgresql://127.0.0.1:{free_port()}/db")
    assert "recon-pipeline[postgres]" in refusal("SELECT 1", tmp_path)


@pytest.mark.parametrize(
    ("settings", "sql", "cause"),
    [
        (EVENTS | {"covers": "days_in_name"}, {}, "`covers` is for files"),
        (EVENTS | {"observed_at": None}, {}, "needs `observed_at`"),
        (LABELS, {"heartbeat": "SELECT 1"}, "`heartbeat` is for event sources"),
        (LABELS, {"url_env": "postgresql://a:b@c/d"}, "name of an environment variable"),
    ],
)
def test_settings_that_do_not_fit_a_query(settings, sql, cause):
    with pytest.raises(ValidationError, match=cause):
        source(settings, "SELECT 1", **sql)


def test_quoted_text_survives(sqlite, tmp_path):
    texts = ("a:b :c ::d", "100% %s %(x)s ?", "\\:e", ":since")
    query = "SELECT " + ", ".join(f"'{text}'" for text in texts) + ", :since"
    assert rows_of(query, tmp_path) == [(*texts, "1970-01-01")]


def test_an_endless_result_is_refused(sqlite, tmp_path, monkeypatch):
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT 'a' id, '2026-01-01' at, n FROM t"
    monkeypatch.setattr(results, "MAX_ROWS", 50)
    assert "more than 50 rows" in refusal(endless, tmp_path)


def test_a_row_without_a_key_spoils_no_other_sum(sqlite, tmp_path):
    fill(sqlite, "t", ("a", "2026-01-01", 0.1), (None, "2026-01-01", 5), ("a", "2026-01-01", 0.2))
    rows = query_outcomes(source(SUMS, "SELECT * FROM t"), tmp_path)
    assert [row.value for row in rows] == [{"total": 0.3}, None, {"total": 0.3}]
    with pytest.raises(ReconError, match="the result has no column `ok`"):
        query_outcomes(source(LABELS, "SELECT * FROM t WHERE false"), tmp_path)


@slow
def test_neither_a_long_query_nor_a_silent_server_hangs(sqlite, tmp_path, monkeypatch):
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT max(n) FROM t"
    assert "within `timeout`" in refusal(endless, tmp_path, timeout="1s")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("DB_URL", f"postgresql://hidden:a-secret@127.0.0.1:{silent.getsockname()[1]}/db")
        assert "within `timeout`" in refusal("SELECT 1", tmp_path, timeout="1s")


@slow
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x", "the database refused it"),
        ("SELECT wipe()", "the database refused it"),
        ("SELECT 1; COMMIT; DELETE FROM t", "several statements"),
        ("SELECT 'a\\'; COMMIT; DELETE FROM t; --'", "several statements"),
        ("SELECT id::int FROM t", "cannot be converted"),
        ("SELECT ok FROM t", "no such column: `ok`"),
        ("SELECT * FROM app.tickets", "no such table: `app.tickets`"),
        ("SELECT pg_sleep(600)", "within `timeout`"),
    ],
)
def test_postgres_refuses_with_the_cause_and_changes_nothing(postgres, tmp_path, query, cause):
    postgres.execute("CREATE TABLE t AS SELECT 'hidden' AS id")
    postgres.execute("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM t RETURNING 1' LANGUAGE sql")
    assert cause in refusal(query, tmp_path, timeout="2s")
    postgres.execute("SELECT count(*), (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep') FROM t")
    assert postgres.fetchone() == (1, 0)


@slow
def test_postgres_types(postgres, tmp_path):
    query = """SELECT 9007199254740993::bigint AS id, 123456789012345678901234::numeric AS big,
        timestamp '2026-07-01 12:00' AS at, timestamptz '2026-07-01 23:30+00' AS aware, date '2026-07-01' AS day,
        12345678901234567.89::numeric AS n, 'NaN'::numeric AS nan, true AS ok, NULL AS nothing, '5%:x %(y)s' AS text,
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid AS uuid, '{"a": {"b": 0.12345678901234567891}}'::jsonb AS body,
        :since::date AS since"""
    typed = {"n": "decimal", "aware": "date", "day": "date", "ok": "boolean", "body.a.b": "decimal", "text": "text"}
    value = {name: {"column": name, "type": kind} for name, kind in typed.items()}
    value |= {name: {"column": name, "optional": True} for name in ("nothing", "nan", "since")}
    settings = {"key": ["id", "big", "uuid"], "observed_at": "at", "timezone": "Europe/Berlin", "value": value}
    [row] = query_outcomes(source(settings, query), tmp_path)
    assert row.key == ("9007199254740993", "123456789012345678901234", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
    assert row.observed_at == datetime(2026, 7, 1, 10, tzinfo=UTC)
    assert row.value == {
        "n": "12345678901234567.89",
        "aware": "2026-07-02",
        "day": "2026-07-01",
        "ok": True,
        "body.a.b": "0.12345678901234567891",
        "text": "5%:x %(y)s",
        "nothing": None,
        "nan": None,
        "since": "1970-01-01",
    }
    [row] = query_outcomes(source(settings | {"observed_at": "aware"}, query), tmp_path)
    assert row.observed_at == datetime(2026, 7, 1, 23, 30, tzinfo=UTC)


@slow
@pytest.mark.parametrize("kind", ["timestamp", "timestamptz", "date"])
def test_since_fits_each_type_of_time_and_results_are_streamed(postgres, tmp_path, kind):
    postgres.execute(f"CREATE TABLE t (at {kind}); INSERT INTO t VALUES ('2026-06-29 12:00'), ('2026-07-01 12:00')")
    database = Database.of(Sql(url_env="DB_URL", query=""), tmp_path, "Asia/Tokyo")
    assert [row[0][:10] for row in database.fetch("SELECT * FROM t WHERE at > :since", date(2026, 6, 30)).rows] == [
        "2026-07-01"
    ]
    assert len(database.fetch("SELECT generate_series(1, 1e15::bigint)", first=5).rows) == 5
