"""One peer on the three checks, in its own environment. Prints rows a second, and how many rows failed the pattern.

Started by peers.py. Imports and reading the file are not timed, and no peer stores anything.
"""

import json
import re
import sys
import time
import uuid
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import jsonschema_rs

peer, export, count, rules = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), json.loads(sys.argv[4])
with export.open() as lines:
    runs = [json.loads(line) for line in islice(lines, count)]
validator, banned = jsonschema_rs.validator_for(rules["schema"]), re.compile(rules["banned"])


def shape(outputs: dict) -> bool:
    return validator.is_valid(outputs["fields"])


def no_placeholder(outputs: dict) -> bool:
    return not banned.search(json.dumps(outputs["fields"]))


def size(outputs: dict) -> bool:
    return len(json.dumps(outputs["fields"])) <= rules["longest"]


def langsmith() -> Callable[[], int]:
    from langsmith import evaluate, schemas

    dataset = uuid.uuid4()
    examples = [schemas.Example(id=run["id"], dataset_id=dataset, inputs=run) for run in runs]

    def timed() -> int:
        results = evaluate(
            lambda inputs: inputs["outputs"], data=examples, evaluators=[shape, no_placeholder, size], upload_runs=False
        )
        scores = (score for row in results for score in row["evaluation_results"]["results"])
        return sum(score.key == "no_placeholder" and not score.score for score in scores)

    return timed


def phoenix() -> Callable[[], int]:
    import pandas
    from phoenix.evals import create_evaluator, evaluate_dataframe

    frame = pandas.DataFrame(runs)
    checks = [create_evaluator(check.__name__, kind="code")(check) for check in (shape, no_placeholder, size)]
    return lambda: sum(
        not score["score"] for score in evaluate_dataframe(frame, checks, hide_tqdm_bar=True)["no_placeholder_score"]
    )


def evidently() -> Callable[[], int]:
    import pandas
    from evidently import Dataset
    from evidently.descriptors import Contains, JSONSchemaMatch, TextLength

    frame = pandas.DataFrame({"answer": [json.dumps(run["outputs"]["fields"]) for run in runs]})
    checks = [
        JSONSchemaMatch("answer", {"total": float, "currency": str}, validate_types=True),
        Contains("answer", ["unknown"], case_sensitive=False, alias="placeholder"),
        TextLength("answer"),
    ]
    return lambda: int(Dataset.from_pandas(frame, descriptors=checks).as_dataframe()["placeholder"].sum())


evaluation = {"langsmith": langsmith, "arize-phoenix-evals": phoenix, "evidently": evidently}[peer]()
started = time.perf_counter()
failed = evaluation()
print(json.dumps([len(runs) / (time.perf_counter() - started), failed]))
