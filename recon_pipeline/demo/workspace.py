"""What `dagster dev` loads in a checkout: the project that RECON_PROJECT names, or else the demo."""

import os
from pathlib import Path

from recon_pipeline.config.settings import Project
from recon_pipeline.definitions import standalone
from recon_pipeline.demo.building import DEFAULT_FOLDER, build_demo, is_built


def _project() -> Project:
    if os.environ.get("RECON_PROJECT"):
        return Project.locate()
    demo = Project.self_contained(Path(DEFAULT_FOLDER))
    if not is_built(demo):
        build_demo(demo)
    return demo


defs = standalone(_project())
