"""The stand-in as a test sees it: a server, faults to inject, and what people do in the UI."""

import json
import random
import threading
from uuid import uuid4

from . import datasets, feedback, queues, runs
from .limits import RateLimits, SkippingClock
from .openapi import description
from .server import Server
from .state import State
from .wire import DROP, ROUTES, Rejection, Reply, require, uuid

REVIEWER = "00000000-0000-4000-8000-000000000001"
CHAOS = (429, 429, 500, 502, 503, DROP, DROP, DROP)


class StandIn(State):
    def __init__(self, clock=None):
        super().__init__()
        self.api_key = f"standin-{uuid4().hex}"
        self.requests = []
        self.violations = []
        """Traffic that breaks the API description, unknown or deprecated routes, and our own crashes."""
        self.clock = clock or SkippingClock()
        self.limits = RateLimits(self.clock)
        self._scripts = {}
        self.chaos(0)
        self._lock = threading.Lock()
        self._server = Server(self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def stop(self):
        self._server.stop()

    @property
    def env(self):
        """The variables to add to a subprocess's environment."""
        return {"LANGSMITH_ENDPOINT": self.url, "LANGSMITH_API_KEY": self.api_key}

    # What has happened

    @property
    def writes(self):
        """How many requests tried to change something, whatever the answer."""
        return sum(request.is_write for request in self.requests)

    def feedback_on(self, run_id):
        return list(self.feedback_by_run.get(run_id, {}).values())

    def queue_items(self, name):
        return [item for queue in queues.queues_named(self, name) for item in self.items[queue["id"]]]

    def examples(self, dataset_name):
        with self._lock:
            named = datasets.datasets_named(self, dataset_name)
            return [row for dataset in named for row in datasets.examples_in(self, dataset["id"])]

    # What applications, people and time do

    def add_runs(self, project_name, v1_runs):
        """Returns the project's id. A run that is added again is updated, as when it finishes."""
        with self._lock:
            project_id = runs.ensure_project(self, project_name)["id"]
            for run in v1_runs:
                runs.store_run(self, json.loads(json.dumps(run, default=str)) | {"session_id": project_id})
            return project_id

    def expire(self, run_id):
        """Forgets the run's whole trace, with its feedback."""
        with self._lock:
            runs.expire_trace(self, run_id)

    def give_feedback(self, run_id, key, *, user_id=REVIEWER, **answer):
        """A person's `score`, `value` or `comment`. Returns the feedback's id."""
        with self._lock:
            fields = {
                "run_id": run_id,
                "session_id": self.runs[run_id]["session_id"],
                "key": key,
                "feedback_source": {"type": "app", "user_id": uuid(user_id)},
                "extend_trace_retention": False,
            }
            return feedback.store_feedback(self, fields | answer)["id"]

    def rate_thread(self, project_name, thread_id, key, **answer):
        with self._lock:
            fields = {"session_id": runs.project_named(self, project_name)["id"], "feedback_thread_id": thread_id}
            return feedback.store_feedback(self, fields | {"key": key} | answer)["id"]

    def edit_feedback(self, feedback_id, **changes):
        with self._lock:
            feedback.edit_feedback(self, feedback_id, changes)

    def correct_feedback(self, feedback_id, score):
        """A person overrules a judge, which marks the judge's own row."""
        self.edit_feedback(feedback_id, correction={"score": score})

    def mark_reviewed(self, queue_name, run_id, status="archived"):
        [item] = [item for item in self.queue_items(queue_name) if item["run_id"] == run_id]
        item["status"] = status

    def edit_example(self, example_id, **changes):
        """A person changes `inputs`, `outputs`, `metadata` or `split`."""
        with self._lock:
            dataset_id = datasets.example_at(self, example_id)["dataset_id"]
            datasets.write_examples(self, dataset_id, [changes | {"id": example_id}])

    def delete_example(self, example_id):
        with self._lock:
            datasets.delete_example(self, example_id)

    # Faults

    def chaos(self, share, seed=0):
        """From now on, this share of requests get a 429, a 5xx, or no reply after taking effect."""
        self._chaos_share, self._random = share, random.Random(seed)

    def interrupt(self, fragment, *faults):
        """The next requests whose "METHOD /path" holds `fragment` each get a status, a Reply or DROP."""
        self._scripts[fragment] = list(faults)

    def _next_fault(self, request):
        for fragment, faults in self._scripts.items():
            if faults and fragment in str(request):
                return faults.pop(0)
        return self._random.choice(CHAOS) if self._random.random() < self._chaos_share else None

    # Answering

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            fault = self.limits.refusal(request) or self._next_fault(request)
            if isinstance(fault, int):
                fault = Reply(fault, {"detail": "injected"}, {"Retry-After": "0"} if fault == 429 else {})
            reply = fault if isinstance(fault, Reply) else self._checked_reply(request)
            request.status = DROP if fault == DROP else reply.status
            return DROP if fault == DROP else reply

    def _checked_reply(self, request):
        try:
            reply = self._reply(request)
            breaches = description().breaches(request, reply) if description() else []
        except Exception as crash:
            reply, breaches = Reply(500), [f"the stand-in crashed: {crash!r}"]
        self.violations += [f"{request}: {breach}" for breach in breaches]
        # Encoded under the lock, as the body is live state.
        return Reply(reply.status, json.dumps(reply.body).encode())

    def _reply(self, request):
        try:
            self._authorise(request)
            result = self._dispatch(request)
        except Rejection as rejection:
            if rejection.reply.status == 422:
                rejection.reply.body["input"] = request.body.decode(errors="replace")
            return rejection.reply
        return result if isinstance(result, Reply) else Reply(200, result)

    def _authorise(self, request):
        if request.path == "/api/v1/info":
            return
        workspace_id = request.headers.get("x-tenant-id")
        require(request.headers.get("x-api-key") == self.api_key, 401, "Invalid token")
        require(workspace_id or not self.switches.org_key, 403, "org_scoped_key_requires_workspace")
        require(workspace_id in (None, self.workspace_id), 403, "Forbidden")

    def _dispatch(self, request):
        is_new_route = "/v2/" in request.path or "/platform/annotation-queues" in request.path
        require(not (is_new_route and self.switches.before_v2), 404, "no such route")
        for method, pattern, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return handler(self, request, *map(str if "/threads/" in request.path else uuid, match.groups()))
        self.violations.append(f"{request}: unknown or deprecated route")
        raise Rejection(404, "no such route")
