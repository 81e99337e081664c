"""The `recon` command: parse, call, print. Commands import what they need, so that each starts quickly."""

import logging
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

from recon_pipeline.cli import commands
from recon_pipeline.cli.app import app
from recon_pipeline.cli.printing import say
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.overlap import tune_for_bulk_work

for module in iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}")


def main() -> None:
    progress = logging.getLogger("recon_pipeline")
    progress.addHandler(handler := logging.StreamHandler())
    progress.setLevel(logging.INFO)
    progress.propagate = False
    tune_for_bulk_work()
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ReconError, OSError) as error:
        say(f"error: {error}", style="red")
        sys.exit(2)
    finally:
        progress.removeHandler(handler)
