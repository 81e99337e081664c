import sys
from importlib import import_module

import pytest

from recon_pipeline.config.settings import Project
from recon_pipeline.config.sources import Source
from recon_pipeline.core.buckets import BucketPath, Buckets, Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.outcomes.reading import settings_text

from ..workbench import LABELS


@pytest.mark.parametrize(
    "url",
    ["s3://id:SECRET@b/x", "s3://id:SECRET/x@b", "az://c/x?sig=SECRET", "https://h/x?SECRET", "zip::s3://SECRET"],
)
def test_an_address_with_a_secret_is_refused_and_not_quoted(bench, monkeypatch, url):
    bench.settings(sources={"qa": LABELS | {"folder": url}})
    monkeypatch.setenv("RECON_INBOX", url)
    for read in (bench.project.load_settings, Project.locate):
        with pytest.raises(ReconError, match="Credentials come from the environment") as refusal:
            read()
        assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(("scheme", "package"), [("s3", "s3fs"), ("gs", "gcsfs"), ("az", "adlfs")])
def test_a_missing_extra_is_named(monkeypatch, scheme, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(import_module("fsspec.registry")._registry, scheme, raising=False)
    with pytest.raises(Unreachable, match=rf"recon-pipeline\[{scheme}\]"):
        Buckets().objects(BucketPath(scheme, "b", "x"))


def test_a_folder_is_no_part_of_what_a_file_says():
    assert settings_text(Source(**LABELS, folder="s3://b/x")) == settings_text(Source(**LABELS))
