import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from ..workbench import Bench
from . import exports as x

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
RECIPES = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
THINGS = list(x.items(200))
FILES = {
    "tickets.csv": (x.runs, x.zendesk),
    "bookings.csv": (x.invoice_runs, x.datev),
    "prs.json": (x.runs, x.pull_requests),
    "thumbs.csv": (x.runs, x.thumbs),
}


@pytest.mark.slow
@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_as_the_page_gives_it(tmp_path, title):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", RECIPES[title], re.DOTALL))
    name, commands = re.search(r"--outcomes \.\./(\S+)", blocks["sh"])[1], blocks["sh"].splitlines()
    runs, export = FILES[name]
    (tmp_path / "runs.jsonl").write_text(x.as_jsonl(runs(THINGS)))
    (tmp_path / name).write_text(export(THINGS))
    bench = Bench(tmp_path / "project")
    bench.project.settings_file.unlink()

    shown = [bench.recon(*shlex.split(command)[1:]) for command in commands]
    assert len(commands) == 3 and not [done.stderr for done in shown if "warning" in done.stderr]
    assert yaml.safe_load(bench.project.settings_file.read_text())["sources"] == yaml.safe_load(blocks["yaml"])
    accuracy = json.loads(bench.recon("status", "--json").stdout)["contracts"]["app"]["accuracy"]
    if "gives no accuracy" in RECIPES[title]:
        assert accuracy is None and "Right among the labelled" in shown[-1].stdout
    else:
        assert accuracy["low"] < 0.8 < accuracy["high"] and "Accuracy: " in shown[-1].stdout
