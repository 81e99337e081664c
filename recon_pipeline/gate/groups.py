"""Which cases stand or fall together: those of one `case`, else of one conversation, else with one key of a value."""

import re
from collections.abc import Collection, Sequence

from recon_pipeline.config.settings import Settings
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.keys import is_blank_key, key_digests
from recon_pipeline.engine.mapping import find_key
from recon_pipeline.formats.receipts import Example
from recon_pipeline.formats.traces.trace import thread_of
from recon_pipeline.gate.case_runs import case_of, named_keys, root_of

_PLACEHOLDER = re.compile(r"\[[^\[\]]+-\d{1,4}\]")


def value_sources(settings: Settings, terms: Terms) -> list[str]:
    return [outcome.source for outcome in terms.outcomes if settings.sources[outcome.source].kind == "value"]


def groups_of(examples: Sequence[Example], terms: Terms, sources: Collection[str]) -> list[str]:
    """Each group is named by one of its cases, since what they share may be personal data.

    An example may say both what its group shares and which group the ledger had it in. Either joins it to others.
    """
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = leaders[above]
            name = leaders[name]
        return name

    for example in examples:
        for name in filter(None, (example.group and f"group {example.group}", _shared(example, terms, sources))):
            leaders[leader(example.case_id)] = leader(name)
    names: dict[str, str] = {}
    return [names.setdefault(leader(example.case_id), example.case_id) for example in examples]


def _shared(example: Example, terms: Terms, sources: Collection[str]) -> str | None:
    root = root_of(example, terms)
    root["thread_id"] = thread_of(example.metadata)
    thread = find_key(terms.conversation.by if terms.conversation else ["thread_id"], root)
    # The ledger knows of conversations, which an example does not name, and so its group outranks a key.
    keys = {} if example.group else named_keys(example, root, terms)
    found = (
        ("case", case_of(example, root, terms)),
        ("thread", thread),
        *((f"key {name}", key) for name, key in keys.items() if name in sources and key and not is_blank_key(key)),
    )
    kind, parts = next((one for one in found if one[1]), ("", None))
    # Placeholders are numbered within each example, so equal ones stand for different values.
    if not parts or (example.group and any(map(_PLACEHOLDER.search, parts))):
        return None
    exact, folded = key_digests(parts)
    return f"{kind} {folded if kind.startswith('key') else exact}"
