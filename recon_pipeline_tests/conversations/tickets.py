"""Synthetic support tickets of several turns."""

from ..workbench import ago, expecting, run_id, trace

TURNS = [
    ("Where is order 7?", "It ships on Friday."),
    ("Can I change the address?", "Yes, it is changed to Elm Street 4."),
    ("Thanks", "You're welcome!"),
    ("And is the invoice paid?", "It was paid on 3 May."),
]


def support(*sources, **more):
    return expecting(*sources, **{"conversation": True, "checks": {"tools": "tool_errors"}, **more})


def turn(ticket, number, age=5, *, tool_error=None, says=None, metadata=None, **fields):
    """Named by its ticket and number, such as `a0`. The turns of one age are minutes apart."""
    question, answer = says or TURNS[number]
    name = f"{ticket}{number}"
    fields = {
        "key": ticket,
        "inputs": {"question": question, "ticket": ticket},
        "start": ago(age - number / 1000),
        **fields,
    }
    [root] = trace(name, {"answer": answer}, metadata={"thread_id": ticket, **(metadata or {})}, **fields)
    tool = {"id": run_id(f"{name} tool"), "parent_run_id": root["id"], "name": "look_up", "run_type": "tool"}
    return [root, root | tool | {"inputs": {"turn": number}, "outputs": {"output": "ok"}, "error": tool_error}]


def ticket(name, age=5, turns=3, **first):
    return [turn(name, number, age, **(first if number == 0 else {})) for number in range(turns)]


def subjects(bench, **options):
    """State and number of turns, by the name of the first turn."""
    names = {run_id(f"{letter}{number}"): f"{letter}{number}" for letter in "abcdefgh" for number in range(9)}
    return {names[row["run_id"]]: (row["state"], row["turns"]) for row in bench.table("runs", **options)}
