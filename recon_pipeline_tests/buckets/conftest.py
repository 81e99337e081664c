"""moto's S3 on loopback, behind a gate that counts requests and can fail them."""

import os
import threading
import time
import uuid

import pytest

from recon_pipeline.config.settings import Project
from recon_pipeline.core.buckets import BucketPath


class S3:
    def __init__(self, app):
        self.app, self.requests, self.fault = app, [], lambda request: None
        self.name = f"b{uuid.uuid4().hex}"

    def __call__(self, environ, start_response):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}?{environ['QUERY_STRING']}"
        self.requests.append(request)
        match self.fault(request):
            case None:
                return self.app(environ, start_response)
            case "hang":
                time.sleep(3)
                start_response("500 Late", [])
                return [b""]
            case "cut":
                start_response("200 OK", [("Content-Length", "5")])
                return [b"id,at"]
            case code:
                start_response("403 Forbidden" if code == "AccessDenied" else "500 Down", [])
                return [f"<Error><Code>{code}</Code><Message>Signature=SECRET</Message></Error>".encode()]

    @property
    def backend(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        return s3_backends[DEFAULT_ACCOUNT_ID]["aws"]

    def put(self, key, data=""):
        return self.backend.put_object(self.name, key, data if isinstance(data, bytes) else data.encode())

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def take_requests(self):
        """The keys that were downloaded, and the listings."""
        gets, self.requests = [one for one in self.requests if one.startswith("GET")], []
        keys = [one.partition("?")[0].split("/", 2)[2] for one in gets if "list-type" not in one]
        return keys, [one for one in gets if "list-type" in one]

    def as_inbox_of(self, bench):
        bench.project = Project(bench.project.root, bench.project.home, BucketPath.parse(self.url("in")))
        return {"RECON_INBOX": self.url("in")}


@pytest.fixture
def s3(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "SECRET", "DEFAULT_REGION": "us-east-1"}
    closed = {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in (made_up | closed).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    gate = S3(create_backend_app("s3"))
    server = make_server("127.0.0.1", 0, gate, threaded=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.port}")
    gate.backend.create_bucket(gate.name, "us-east-1")
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield gate
    server.shutdown()
    server.server_close()
