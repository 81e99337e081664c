"""The versions that evaluators ran with. A snapshot pins their source, and cannot pin what it imports."""

import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata

from recon_pipeline.contracts.evaluator_files import imports_of
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.ledger.batch import Batch


def installed_versions(snapshots: Iterable[Snapshot]) -> dict[str, str]:
    sources = {one.source for snapshot in snapshots for one in snapshot.terms.evaluators}
    modules = {"recon_pipeline", *(module for source in sources for module in imports_of(source))}
    return {"python": platform.python_version()} | {name: _version(name) for name in modules - sys.stdlib_module_names}


def record_libraries(batch: Batch, snapshots: Iterable[Snapshot]) -> None:
    recorded = batch.pairs("SELECT name, arg_max(version, batch) FROM libraries GROUP BY 1")
    installed = installed_versions(snapshots).items()
    batch.append("libraries", [{"name": name, "version": now} for name, now in installed if recorded.get(name) != now])


@cache
def _version(module: str) -> str:
    try:
        return metadata.version(module)
    except metadata.PackageNotFoundError:
        # Only for a package with another name than its module, since it reads every installed one.
        return ", ".join(map(metadata.version, metadata.packages_distributions().get(module, ()))) or "none"
