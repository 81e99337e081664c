"""What an evaluator's file declares, read from its syntax so that none of it runs in this process."""

import ast
import builtins
import typing
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from recon_pipeline.contracts.model import Use
from recon_pipeline.contracts.snapshot import EVALUATE, split_use
from recon_pipeline.core.errors import suggest

BUILT_IN_FOLDER = Path(__file__).parent.parent / "evaluators"
NEEDS = (
    *("inputs", "outputs", "metadata", "error", "question", "answer"),
    *("messages", "turns", "context", "documents", "tool_calls", "llm", "reference_outputs", "run", "example"),
)
ROOT_RUN = "root_run"
"""Many evaluators for LangSmith have this name for `run`."""
_ANNOTATION_NAMES = {**vars(builtins), **vars(typing)}


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("[!_]*.py"))


class Parameter(NamedTuple):
    name: str
    is_required: bool = True


@dataclass(frozen=True)
class Setting:
    annotation: ast.expr | None
    default: ast.expr | None

    def validated(self, value: Any) -> Any:
        try:
            adapter = TypeAdapter[Any](eval(ast.unparse(self.annotation or ast.Name("Any")), _ANNOTATION_NAMES))
        except Exception:
            return value  # a type of the file's own, which only running the file could resolve
        try:
            return adapter.dump_python(adapter.validate_python(value), mode="json")
        except ValidationError:
            raise ValueError(f"expected {ast.unparse(self.annotation or ast.Name('Any'))}") from None


@dataclass(frozen=True)
class EvaluatorFile:
    source: str
    parameters: list[Parameter] | None
    """But for the settings. None if the function has no `def`, so that only loading the file can tell."""
    settings: dict[str, Setting] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)

    def literal_defaults(self) -> dict[str, Any]:
        """Any other default is computed by the pinned source, and so is pinned too."""
        defaults = {}
        for name, setting in self.settings.items():
            with suppress(ValueError):
                value = ast.literal_eval(setting.default or ast.Name("required"))
                if isinstance(value, str | int | float | list | dict | None):
                    defaults[name] = setting.validated(value)
        return defaults


def read_evaluator(use: str, project_root: Path) -> EvaluatorFile:
    """Raises ValueError with the cause."""
    file, function = split_use(use)
    if file.endswith(".py"):
        path = project_root / file
    elif use in built_in_names():
        path = BUILT_IN_FOLDER / f"{use}.py"
    else:
        raise ValueError(f"no built-in evaluator `{use}`, and not a .py file. {suggest(use, built_in_names())}")
    try:
        source = decode_source(path.read_bytes())
        module = _parsed(source)
    except OSError as error:
        raise ValueError(f"{file}: {error.strerror}") from None
    except (SyntaxError, UnicodeError) as error:
        raise ValueError(f"{file}: not valid Python: {error}") from None

    for name in imports_of(source):
        sibling = path.parent / name
        is_local = file.endswith(".py") and name != path.stem and sibling.with_name(f"{name}.py").exists()
        if name in ("", "recon_pipeline", path.parent.name) or is_local:
            raise ValueError(
                f"{file} imports `{name or '.'}`, which would not be pinned. Keep an evaluator in one file."
            )
    # In a file that was written for something else, `MIN` may mean anything.
    constants = _constants(module) if function == EVALUATE else {}
    if definition := definition_of(function, source):
        return EvaluatorFile(source, *_signature(use, definition.args, is_named=file != use), constants)
    if file == use and EVALUATE not in _bound_names(module):
        raise ValueError(f"{use} has no `def evaluate(...)`. To use another function, write `{use}:NAME`")
    return EvaluatorFile(source, None, {}, constants)


def definition_of(function: str, source: str) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """None if the name is assigned or imported. `evaluate` keeps the signature of its `def` even so."""
    for node in reversed(_parsed(source).body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if node.name == function:
                return node
        elif function != EVALUATE and function in _bound_names(node):
            break
    return None


def _bound_names(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return assigned | {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}


def _signature(use: str, signature: ast.arguments, is_named: bool) -> tuple[list[Parameter], dict[str, Setting]]:
    """A function that the contract names was written for other callers, so its settings need no `*` before them."""
    if signature.posonlyargs:
        raise ValueError(f"{use} must take its arguments by name: no /")
    defaults = [None] * (len(signature.args) - len(signature.defaults)) + signature.defaults + signature.kw_defaults
    parameters, settings = [], {}
    for argument, default in zip(signature.args + signature.kwonlyargs, defaults, strict=True):
        name, may_be_left = argument.arg, is_named and default is not None
        is_keyword = argument in signature.kwonlyargs
        if is_keyword and not is_named and name in ("run", "example", "messages", "turns", ROOT_RUN):
            settings[name] = Setting(argument.annotation, default)  # such as an example for a prompt
        elif name in (*NEEDS, ROOT_RUN):
            parameters.append(Parameter(name, default is None))
        elif not is_keyword and not may_be_left:
            parameters.append(Parameter(name))
        elif not (may_be_left and name in Use.model_fields):
            settings[name] = Setting(argument.annotation, default)
    if (signature.vararg or signature.kwarg) and not parameters:
        raise ValueError(f"{use} must name each thing it needs: *args and **kwargs get nothing")
    return parameters, settings


def needs_of(use: str, parameters: Sequence[Parameter]) -> tuple[list[str], list[str]]:
    """The required and the optional ones. Raises ValueError for a required parameter that nothing fills."""
    needs: dict[str, bool] = {}
    for name, is_required in parameters:
        if name in (*NEEDS, ROOT_RUN):
            needs["run" if name == ROOT_RUN else name] = is_required
        elif is_required:
            raise ValueError(f"{use}: nothing supplies `{name}`; settings go after `*`. {suggest(name, NEEDS)}")
    return [name for name in needs if needs[name]], [name for name in needs if not needs[name]]


_parsed = cache(ast.parse)


@cache
def imports_of(source: str) -> list[str]:
    """Top-level names of modules; "" for a relative import."""
    names = []
    for node in ast.walk(_parsed(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("" if node.level else str(node.module))
    return [name.partition(".")[0] for name in names]


def _constants(module: ast.Module) -> dict[str, Any]:
    constants = {}
    for node in module.body:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=value))
            ):
                constants[name] = value
    return constants
