"""What is recorded of a query from job to job, and what it settles."""

from datetime import timedelta

import pytest

from recon_pipeline import record_outcomes
from recon_pipeline.core.errors import ReconError
from recon_pipeline.defs.steps import delayed_outcomes
from recon_pipeline.settling.settle import derive_states
from recon_pipeline.upkeep.verify import verify

from ..servers import free_port
from ..workbench import NOW, Bench, ago, day, expecting, run_id, trace
from .samples import EVENTS, SO_FAR, SUMS, fill, queried

slow = pytest.mark.slow
LABELS = {"key": ["id"], "observed_at": "at", "label": "n"}
UNDATED = {"key": ["id"], "label": "n"}
ALL, SINCE = "SELECT * FROM t", "SELECT * FROM t WHERE at >= :since"
RIGHT, WRONG, OPEN, MISSING = "CONFIRMED", "DISAGREED", "PENDING", "MISSING_EVIDENCE"


@pytest.fixture
def bench(tmp_path, sqlite):
    return Bench(tmp_path)


def settled(bench, *names, **options):
    """The states after a job, which must be those of settling everything afresh."""
    bench.run(**options)
    with bench.ledger.read() as reader:
        afresh = derive_states(reader, reader.arrow("SELECT run_id, contract, batch FROM current_judgements"))
        assert not reader.rows(
            "SELECT run_id, state FROM $afresh EXCEPT SELECT run_id, state FROM current_states", afresh=afresh
        )
    return bench.states(*names)


def stored(bench):
    return bench.query("SELECT count(*) AS n FROM outcome_rows")[0]["n"]


def test_events_cover_the_time_from_the_oldest_row_to_the_newest(bench, sqlite):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS | {"where": {"n": [1]}}, SINCE))
    ages = {"older": 12, "hit": 9, "quiet": 8, "newer": 3}
    bench.runs(*(trace(name, age=age) for name, age in ages.items()))
    fill(sqlite, "t", ("x", ago(10), 0), ("hit", ago(8.5), 1), ("y", ago(5), 0), ("ahead", ago(-0.5), 0))
    bench.run()
    assert bench.states(*ages) == [MISSING, WRONG, RIGHT, MISSING]
    delayed_outcomes(bench.job())
    assert stored(bench) == 4


@slow
@pytest.mark.parametrize(
    ("settings", "query", "ages"),
    [
        (LABELS, ALL, (2, 1.5, 1, 0.5)),
        (LABELS, ALL, (2, 2, 2, 2)),
        (LABELS, ALL, (2, 1, 2, 1)),
        (LABELS, SINCE, (2, 2, 2, 2)),
        (LABELS, SINCE, (2, 1.8, 2, 1.8)),
        (UNDATED, ALL, (2, 2, 2, 2)),
    ],
)
def test_a_row_that_changes_back_and_forth(bench, sqlite, settings, query, ages):
    bench.set_up(expecting("qa"), qa=queried(settings | {"where": {"id": {"not": ["test"]}}}, query))
    bench.runs(trace("a"), trace("b"))
    others = [("b", ago(2), 1), (None, ago(2), 1), ("test", ago(2), 1)]
    for turn, age in enumerate(ages):
        fill(sqlite, "t", *others[:: (-1) ** turn], ("a", ago(age), turn % 2))
        assert settled(bench, "a", "b") == [RIGHT if turn % 2 else WRONG, RIGHT]
        assert not delayed_outcomes(bench.job()).warnings
        assert stored(bench) == 4 + turn
    fill(sqlite, "t", others[0])
    assert settled(bench, "a") == [RIGHT]
    assert not verify(bench.ledger).faults


@slow
def test_rows_that_tie_conflict_until_one_goes(bench, sqlite):
    bench.set_up(expecting("qa"), qa=queried(LABELS, ALL))
    bench.runs(trace("a"))
    for labels, state in [([1], RIGHT), ([1, 0], OPEN), ([0], WRONG)]:
        fill(sqlite, "t", *(("a", ago(2), label) for label in labels))
        assert settled(bench, "a") == [state]


@slow
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S-11:00", "%Y-%m-%d"])
def test_since_reaches_back_for_late_rows_and_no_future_row_moves_it(bench, sqlite, spelling):
    def row(name, age):
        return name, format(NOW - timedelta(days=age, hours=11 * ("-11" in spelling)), spelling), 1

    def keys():
        delayed_outcomes(bench.job())
        return sorted(one["id"] for one in bench.query("SELECT body ->> '$.key[0]' AS id FROM content"))

    bench.set_up(expecting("qa"), qa=queried(LABELS, SINCE))
    first = [row("first", 10), row("future", -400)]
    fill(sqlite, "t", *first)
    assert keys() == ["first", "future"]
    fill(sqlite, "t", *first, row("late", 10.99), row("too late", 14), row("new", 1))
    assert keys() == ["first", "future", "late", "new"]
    bench.set_up(expecting("qa"), qa=queried(LABELS, SINCE, timeout="1m"))
    assert keys() == ["first", "future", "late", "new", "too late"]


@slow
def test_a_sum_is_never_of_some_rows(bench, sqlite):
    def totals():
        delayed_outcomes(bench.job())
        found = bench.query(
            """SELECT DISTINCT r.batch, body ->> '$.value.total' AS total
            FROM outcome_rows r JOIN content ON hash = content_hash WHERE part = 0 ORDER BY ALL"""
        )
        return [float(row["total"]) for row in found]

    bench.set_up(expecting("books"), books=queried(SUMS, SINCE))
    lines = [("a", ago(30), 1), ("a", ago(10), 2)]
    fill(sqlite, "t", *lines)
    assert totals() == [3]
    fill(sqlite, "t", *lines, ("a", ago(1), 4))
    assert totals() == [3, 7]
    fill(sqlite, "t", lines[1], ("a", ago(1), 4))  # the first has aged out
    assert totals() == [3, 7]


@slow
def test_an_edited_setting_corrects_what_was_read(bench, sqlite):
    bench.set_up(expecting("qa"), qa=queried(LABELS | {"timezone": "America/Lima"}, ALL))
    bench.runs(trace("a"), trace("spam"), trace("gone"))
    fill(sqlite, "t", *((name, ago(2)[:19], 1) for name in ("a", "spam", "gone")))
    assert settled(bench, "a", "spam", "gone") == [RIGHT] * 3
    sqlite.execute("DELETE FROM t WHERE id = 'gone'")
    edited = LABELS | {"label": {"column": "n", "wrong": [1]}, "where": {"id": {"not": ["spam"]}}}
    bench.set_up(expecting("qa"), qa=queried(edited, ALL))
    [warning] = delayed_outcomes(bench.job()).warnings
    assert "1 rows that the new settings no longer give" in warning.cause
    assert settled(bench, "a", "spam", "gone") == [WRONG, OPEN, RIGHT]
    before = stored(bench)
    bench.set_up(expecting("checks"), checks=queried(edited, ALL))
    assert settled(bench, "a") == [WRONG] and stored(bench) == before
    assert {row["source"] for row in bench.table("outcomes")} == {"checks"}


@slow
@pytest.mark.parametrize("query", [ALL, SINCE])
def test_no_gap_failure_or_rejected_row_is_covered(bench, sqlite, query):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS, query))
    ages = {"hit": 30, "early": 28, "in gap": 20, "later": 12, "last": 5}
    bench.runs(*(trace(name, age=age) for name, age in ages.items()))
    names = list(ages)[1:]
    fill(sqlite, "t", ("x", ago(31), 1), ("hit", ago(29.5), 1), ("y", ago(25), 1))
    assert settled(bench, *names) == [RIGHT, MISSING, MISSING, MISSING]
    kept = [("z", ago(15), 1), ("w", ago(8), 1)]
    fill(sqlite, "t", *kept)
    assert settled(bench, *names) == [RIGHT, MISSING, RIGHT, MISSING]
    fill(sqlite, "t")
    assert settled(bench, "last") == [MISSING]
    sqlite.execute("DROP TABLE t")
    assert settled(bench, "last", problems=True) == [MISSING]
    assert "its last read failed: the database has no such table" in " ".join(bench.recon("status").stdout.split())
    fill(sqlite, "t", *kept, (None, ago(9), 1), ("v", ago(1), 1))
    assert settled(bench, *names) == [RIGHT, MISSING, RIGHT, MISSING]
    assert "while a row is rejected" in bench.recon("status").stdout
    sqlite.execute("UPDATE t SET id = 'u' WHERE id IS NULL")
    assert settled(bench, *names) == [RIGHT, MISSING, RIGHT, RIGHT]
    assert "last good read" in (status := bench.recon("status").stdout) and "rejected;" not in status


@slow
def test_time_that_passed_while_a_row_was_rejected_is_covered_afterwards(bench, sqlite):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS, SINCE))
    bench.runs(trace("hit", age=20), trace("a", age=14))
    early, late = [("hit", ago(19.5), 1)], [("x", ago(9), 1), ("y", ago(1), 1)]
    for rows, state in [([], MISSING), ([*late, ("z", ago(-400), 1)], MISSING), (late, RIGHT)]:
        fill(sqlite, "t", *early, *rows)
        assert settled(bench, "a") == [state]


@slow
def test_a_late_rejected_row_takes_coverage_away_until_it_is_corrected(bench, sqlite):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS, ALL, complete_since=day(20)))
    bench.runs(trace("hit", age=12), trace("a", age=15), trace("b", age=9), trace("c", age=5))
    good = [("hit", ago(11.5), 1), ("x", ago(1), 1)]
    for more, states in [
        ([], [RIGHT, RIGHT, RIGHT]),
        ([(None, ago(4.5), 1), ("b", "soon", 1)], [RIGHT, MISSING, MISSING]),
        ([("c", ago(4.5), 1)], [RIGHT, RIGHT, WRONG]),
    ]:
        fill(sqlite, "t", *good, *more)
        assert settled(bench, "a", "b", "c") == states


@slow
def test_a_heartbeat_covers_rare_events_up_to_the_lag(bench, sqlite):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS, SINCE, heartbeat="SELECT max(at) FROM loads"))
    bench.runs(trace("hit", age=10), trace("a", age=5), trace("b", age=1.1))
    fill(sqlite, "t", ("hit", ago(9.5), 1))
    for age, states in [(-30, [MISSING, MISSING]), (3, [RIGHT, MISSING]), (0, [RIGHT, MISSING])]:
        fill(sqlite, "loads", ("", ago(age), 1))
        assert settled(bench, "a", "b") == states
    bench.wait(hours=6)
    assert settled(bench, "b") == [RIGHT] and stored(bench) == 1


@slow
@pytest.mark.parametrize("query", [ALL, SINCE])
def test_a_count_that_stays_zero_holds_if_the_row_is_still_there_after_the_window(bench, sqlite, query):
    bench.set_up(expecting("desk", within="2d"), desk=queried(SO_FAR, query))
    names = ("stays", "drops", "turns", "returns")
    bench.runs(*(trace(name, age=1) for name in names))
    stays, _, _, returns = rows = [(name, ago(0.9), 0) for name in names]
    fill(sqlite, "t", *rows)
    assert settled(bench, *names) == [OPEN] * 4
    bench.wait(days=9)
    fill(sqlite, "t", stays, ("turns", ago(0), 1))
    assert settled(bench, *names) == [MISSING, MISSING, WRONG, MISSING]
    fill(sqlite, "t", stays, ("other", ago(-8), 0))
    assert settled(bench, *names) == [RIGHT, MISSING, WRONG, MISSING]
    fill(sqlite, "t", returns, ("other", ago(-8), 0))
    assert settled(bench, *names) == [RIGHT, MISSING, WRONG, RIGHT]


@slow
@pytest.mark.parametrize("query", [ALL, SINCE])
def test_a_delivery_is_explained_and_taken_back(bench, sqlite, query):
    bench.set_up(expecting("desk", within="1d"), desk=queried(EVENTS, query))
    ages = {"hit": 20, "before": 18, "accused": 12, "beside": 14, "between": 15.5, "after": 4}
    bench.runs(*(trace(name, age=age) for name, age in ages.items()))
    names, good = ["before", "accused", "beside", "after"], [("hit", ago(19.5), 1), ("x", ago(15), 1)]
    fill(sqlite, "t", *good)
    bench.run()
    fill(sqlite, "t", *good, ("accused", ago(11.5), 1))
    assert settled(bench, *names) == [RIGHT, WRONG, RIGHT, MISSING]
    assert "delivery-2, line" in bench.recon("explain", run_id("accused")).stdout
    assert "desk/delivery-2, read" in bench.recon("retract", "desk/delivery-3", code=2).stderr
    assert "recon retract desk" in bench.recon("retract", "dsk", code=2).stderr
    bench.recon("retract", "desk/delivery-2", "--yes")
    fill(sqlite, "t", *good, ("accused", ago(11.5), 1), ("y", ago(1), 1))
    assert settled(bench, *names) == [RIGHT, MISSING, MISSING, RIGHT]
    assert bench.statuses().count("retracted") == 1 and stored(bench) == 4
    bench.recon("retract", "desk/delivery-1..3", "--undo", "--yes")
    assert bench.states(*names) == [RIGHT, WRONG, RIGHT, RIGHT]
    bench.recon("retract", "desk/delivery-2", "--yes")
    sqlite.execute("UPDATE t SET id = 'beside', at = ? WHERE id = 'accused'", [ago(13.5)])
    assert settled(bench, *names, "between") == [RIGHT, RIGHT, WRONG, RIGHT, RIGHT]


@slow
def test_erased_rows_do_not_come_back(bench, sqlite):
    values = {"key": ["id"], "observed_at": "at", "value": "n"}
    bench.set_up(expecting("books"), books=queried(values, ALL))
    bench.runs(trace("a"), trace("b"))
    fill(sqlite, "t", ("a", ago(2), "private"), ("b", ago(2), "public"))
    bench.run()
    assert "the database of the source books" in bench.recon("erase", run_id("a"), "--yes").stdout
    bench.run()
    sqlite.execute("UPDATE t SET n = n || ' again'")
    bench.run()
    bench.set_up(expecting("books"), books=queried(values | {"value": {"answer": "n"}}, ALL))
    bench.run()
    bodies = str(bench.query("SELECT body FROM content"))
    assert "public again" in bodies and "private" not in bodies
    assert not verify(bench.ledger).faults
    with pytest.raises(ReconError, match="is read by its query"):
        record_outcomes("books", {"id": "a"}, project=bench.root)


@slow
def test_a_job_on_postgres_leaves_no_address_behind(tmp_path, postgres, postgres_url):
    postgres.execute("CREATE ROLE hidden_user LOGIN")
    postgres.execute("CREATE TABLE t AS SELECT 'a' AS id, now() AS at, true AS n, 'hidden_cell' AS note")
    postgres.execute("GRANT USAGE ON SCHEMA public TO hidden_user; GRANT SELECT ON t TO hidden_user")
    url, bench = postgres_url.replace("recon:", "hidden_user:"), Bench(tmp_path)
    addresses = {
        "DB_URL": url,
        "NO_USER": url.replace("hidden_user", "hidden_nobody"),
        "NO_DATABASE": f"{url}_hidden_name",
        "NO_SERVER": f"postgres://hidden_user:database-secret@127.0.0.1:{free_port()}/db",
        "BAD_OPTION": f"{url}?hidden_option=1",
    }
    sources = {name: queried(LABELS, SINCE, url_env=name) for name in addresses}
    bench.set_up(expecting("DB_URL"), **sources, cast=queried(LABELS, "SELECT note::int FROM t"))
    bench.runs(trace("a"))
    done = bench.recon("run", code=None, env=addresses, apart=True)
    assert bench.states("a") == [RIGHT]
    for cause in ("user name or password", "no such database", "cannot be reached", "cannot be converted"):
        assert cause in " ".join(done.stderr.split())
    left = [done.stdout + done.stderr, bench.recon("status", "--json").stdout, str(bench.query("FROM sql_reads"))]
    left += [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert any("cannot be reached" in text for text in left[3:])
    for secret in ("hidden_", "database-secret", "127.0.0.1"):
        assert not any(secret in text for text in left), secret
    bench.set_up(expecting("qa"), qa=queried(LABELS, ALL, url_env=url))
    assert "database-secret" not in bench.recon("run", code=2).stderr
