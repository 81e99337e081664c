import re
from pathlib import Path

from typer.main import get_command

from recon_pipeline.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_every_link_leads_to_a_file_and_the_readme_to_every_page():
    links = {
        page: {(page.parent / target).resolve() for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())}
        for page in PAGES
    }
    assert [str(target) for targets in links.values() for target in targets if not target.exists()] == []
    assert set(PAGES[1:]) <= links[PAGES[0]]


def test_every_command_is_listed_and_every_option_that_is_shown_exists():
    commands = get_command(app).commands
    assert [name for name in commands if f"`{name}" not in (ROOT / "docs/commands.md").read_text()] == []
    for page in PAGES:
        for name, rest in re.findall(r"(?:`|^ *|run )recon (\w+)([^`&|#\n]*)", page.read_text(), re.MULTILINE):
            if name in commands:
                options = {word for option in commands[name].params for word in (*option.opts, *option.secondary_opts)}
                assert set(re.findall(r"--[a-z-]+", rest)) <= {"--help", *options}, (page.name, name)
