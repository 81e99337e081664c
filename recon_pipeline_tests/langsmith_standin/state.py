"""What the stand-in holds, and how it behaves where the real server's behaviour is not known."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from .wire import Rejection, require


@dataclass(slots=True)
class Switches:
    overwrite_feedback: bool = False
    """Posting a feedback id again replaces the row, correction included. Otherwise 409."""
    accept_expired: bool = False
    """Feedback or a queue item for a run that is not there is stored as an orphan. Otherwise 404."""
    empty_pages: bool = False
    """Every page of runs or queue items comes after an empty one that has a cursor."""
    duplicate_queue_items: bool = False
    """Adding a run to a queue again adds a second item. Otherwise it changes nothing."""
    duplicate_queue_names: bool = False
    """A second queue may have the same name. Otherwise 409."""
    second_feedback_config: bool = False
    """A different config for a key is added beside the first. Otherwise 400."""
    atomic_batches: bool = True
    """One bad example or queue item stops its whole batch. Otherwise those before it are kept."""
    multipart_examples: bool = True
    """Otherwise the SDK must use /examples/bulk."""
    older_server: bool = False
    """No v2 projects, and no queue status `open` or `waiting_on_others`."""
    before_v2: bool = False
    """No v2 routes, and no queue items."""
    feedback_names_trace: bool = True
    """The server fills in a feedback row's `trace_id`. Otherwise it is null."""
    org_key: bool = False
    """The key spans workspaces, so every request must name one."""


class State:
    def __init__(self):
        self.switches = Switches()
        self.workspace_id = str(uuid4())
        self.projects = {}
        self.runs = {}
        """By id, in the v1 shape, with `start_time` parsed."""
        self.traces = defaultdict(dict)
        self.timelines = {}
        """By project id: its runs in order of start time. Dropped when a run changes."""
        self.feedback = {}
        self.feedback_by_run = defaultdict(dict)
        self.last_listing = None, []
        """Of feedback, so that its further pages need no scan."""
        self.feedback_configs = []
        self.extended_traces = set()
        self.queues = {}
        self.items = defaultdict(list)
        self.datasets = {}
        self.versions = defaultdict(list)
        self.example_history = {}
        """By example id: (version, row) pairs. A deleted example ends with an empty row."""
        self.broken = {}
        """The status with which to answer feedback, queue and example requests about an id."""
        self.last_tick = datetime.now(UTC)

    def tick(self):
        """The time, never the same twice."""
        self.last_tick = max(datetime.now(UTC), self.last_tick + timedelta(microseconds=1))
        return self.last_tick

    def check_not_broken(self, item_id):
        require(item_id not in self.broken, self.broken.get(item_id), "cannot process this item")

    def check_run(self, run_id, project_id):
        self.check_not_broken(run_id)
        if run_id in self.runs:
            require(self.runs[run_id]["session_id"] == project_id, 404, "run not found in this project")
        else:
            require(self.switches.accept_expired, 404, "run not found")

    def extend_retention(self, run_id):
        if run_id in self.runs:
            self.extended_traces.add(self.runs[run_id]["trace_id"])

    def write_batch(self, items, check, write):
        for position, item in enumerate(items):
            try:
                check(item)
            except Rejection:
                if position and not self.switches.atomic_batches:
                    write(items[:position])
                raise
        return write(items)
