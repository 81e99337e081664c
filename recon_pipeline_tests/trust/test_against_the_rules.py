import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from recon_pipeline.ledger import Table, sql_file
from recon_pipeline.ledger.copies import rewrite
from recon_pipeline.settling.matching import match
from recon_pipeline.settling.queries import known_from_reads
from recon_pipeline.settling.rounds import PROVEN, latest_moment
from recon_pipeline.upkeep.verify import verify

from .rules import Terms
from .staging import HEADERS, ROWS, RUNS, TERMS, Killed, Stage

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("HISTORIES", 3))
"""Each takes about ten seconds. Ask for more after a change to the rules."""
# Shrinking replays a history of real jobs hundreds of times.
QUICK = settings(max_examples=HISTORIES, stateful_step_count=10, phases=[Phase.generate])

FILES = st.tuples(st.sampled_from(["values", "labels"]), st.lists(ROWS, min_size=1, max_size=5))
EVENT_FILES = st.tuples(st.lists(ROWS, max_size=2), st.integers(0, 6), st.integers(1, 6))


class Histories(RuleBasedStateMachine):
    """Whatever arrives, whenever, and wherever jobs die, a job that ends leaves the states that the rules give."""

    def __init__(self):
        super().__init__()
        self.stage = Stage(Path(tempfile.mkdtemp()))

    @initialize(terms=TERMS, runs=st.lists(RUNS, min_size=4, max_size=8), files=st.lists(FILES, min_size=2, max_size=3))
    def start(self, terms, runs, files):
        self.stage.pin(terms)
        for file in files:
            self.stage.add_file(*file)
        self.runs_arrive(runs, None)

    @rule(runs=st.lists(RUNS, min_size=1, max_size=4), death=st.none() | st.integers(0, 14))
    def runs_arrive(self, runs, death):
        for run in runs:
            self.stage.add_run(f"run {len(self.stage.world.runs)}", *run)
        self.job(death)

    @rule(files=st.lists(FILES, min_size=1, max_size=2), death=st.none() | st.integers(0, 14))
    def outcomes_arrive(self, files, death):
        for file in files:
            self.stage.add_file(*file)
        self.job(death)

    @rule(file=EVENT_FILES, death=st.none() | st.integers(0, 14))
    def events_arrive(self, file, death):
        rows, days_ago, days = file
        first = self.stage.hour // 24 - days_ago
        self.stage.add_file("events", rows, range(first, first + days))
        self.job(death)

    @rule(position=st.integers(0, 20), reviewer=st.sampled_from("xy"), is_right=st.booleans())
    def a_reviewer_answers(self, position, reviewer, is_right):
        self.catch_up()
        run, reviews = self.stage.world.runs[position % len(self.stage.world.runs)], self.stage.world.reviews
        reviews[run.id, reviewer] = is_right
        rows = [(run_id, "app", said, "", who) for (run_id, who), said in reviews.items()]
        self.stage.rows("review/sheet.csv", "Run,Contract,Right or wrong,Corrected answer,Reviewer", *rows)
        self.job(None)

    @rule(position=st.integers(0, 20), death=st.none() | st.integers(0, 14))
    def a_file_is_retracted_or_that_is_undone(self, position, death):
        self.catch_up()
        self.stage.retract(position % len(self.stage.names))
        self.job(death)

    @rule(position=st.integers(0, 20), is_deleted=st.booleans(), death=st.none() | st.integers(0, 14))
    def a_file_is_moved_or_deleted(self, position, is_deleted, death):
        self.catch_up()
        if is_deleted:
            self.stage.path(position % len(self.stage.names)).unlink(missing_ok=True)
        else:
            self.stage.move_file(position % len(self.stage.names))
        self.job(death)

    @rule(source=st.sampled_from(list(HEADERS)), is_renamed=st.booleans(), death=st.none() | st.integers(0, 14))
    def a_source_is_edited_or_renamed(self, source, is_renamed, death):
        self.catch_up()
        (self.stage.rename_source if is_renamed else self.stage.edit_source)(source)
        self.job(death)

    @rule(hours=st.sampled_from([12, 24, 60]))
    def time_passes(self, hours):
        self.stage.hour += hours
        self.job(None)

    @rule(terms=TERMS)
    def the_contract_is_edited(self, terms):
        self.stage.pin(terms)
        self.stage.hour += 12

    @rule()
    def the_file_is_written_anew(self):
        rewrite(self.stage.ledger)

    def catch_up(self):
        if self.has_died:
            self.job(None)

    def job(self, death):
        stage, self.has_died = self.stage, death is not None
        if death is None:
            assert stage.settled() == stage.world.states(stage.hour + 0.5)
            return
        stage.commits_left[0] = death
        with suppress(Killed):
            stage.run()
        stage.commits_left[0] = float("inf")
        stage.note_what_was_read()

    def teardown(self):
        stage = self.stage
        if stage.world.pins:
            self.job(None)
            batches = stage.batches()
            stage.run()
            assert stage.batches() == batches
            [current] = stage.query(
                """SELECT count(*) AS rows FROM delivered_rows
                ANTI JOIN (SELECT replaces AS batch FROM outcome_files) USING (batch)"""
            )
            assert len(stage.table("outcomes")) == len(stage.query("FROM delivered_rows"))
            assert current["rows"] == sum(len(file.rows) for file in stage.world.files)
            assert len(stage.query("FROM judgements")) == len(stage.world.runs)
            assert verify(stage.ledger).faults == []
            with stage.ledger.read() as reader:
                matched = match(reader, None)
                everything = {
                    "runs": Table("current_judgements"),
                    "proven": PROVEN.empty_table(),
                    **matched,
                    **known_from_reads(reader, latest_moment(reader)[0], matched),
                }
                reader.execute(sql_file("recon_pipeline.settling", "settle"), **everything)
                afresh = reader.rows("FROM derived_states ORDER BY run_id")
                assert reader.rows(f"SELECT {', '.join(afresh[0])} FROM current_states ORDER BY run_id") == afresh
        shutil.rmtree(stage.root)


TestHistories = Histories.TestCase
TestHistories.settings = QUICK


@settings(QUICK, max_examples=max(2, HISTORIES // 3))
@given(
    runs=st.lists(RUNS, min_size=5, max_size=8),
    rows=st.lists(ROWS, min_size=9, max_size=12, unique_by=lambda row: row[:2]),
    chance=st.randoms(use_true_random=True),
)
def test_states_do_not_depend_on_the_order_of_arrival(tmp_path_factory, runs, rows, chance):
    arrivals = [lambda stage, n=n, run=run: stage.add_run(f"run {n}", *run) for n, run in enumerate(runs)]
    for position, row in enumerate(rows):
        source = ("values", "labels", "events")[position % 3]
        days = range(-1, 5) if source == "events" else range(0)
        arrivals.append(lambda stage, source=source, row=row, days=days: stage.add_file(source, [row], days))
    ends = []
    for jobs_every in (len(arrivals), 4):
        stage = Stage(tmp_path_factory.mktemp("order"))
        stage.pin(Terms(("labels", "values", "events"), 48, 0))
        for position, arrive in enumerate(arrivals, start=1):
            arrive(stage)
            if position % jobs_every == 0:
                stage.run()
        ends.append(stage.settled())
        chance.shuffle(arrivals)
    assert ends[0] == ends[1] == stage.world.states(stage.hour + 0.5)
