"""What an evaluator's file declares, read from its syntax so that none of it runs in this process."""

import ast
import builtins
import typing
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from recon_pipeline.core.errors import suggest

BUILT_IN_FOLDER = Path(__file__).parent.parent / "evaluators"
NEEDS = (
    *("inputs", "outputs", "metadata", "error", "question", "answer"),
    *("messages", "context", "documents", "tool_calls", "llm", "reference_outputs"),
)
_ANNOTATION_NAMES = {**vars(builtins), **vars(typing)}


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_FOLDER.glob("[!_]*.py"))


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
    needs: list[str]
    optional: list[str]
    settings: dict[str, Setting]
    constants: dict[str, Any]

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
    if use.endswith(".py"):
        path = project_root / use
    elif use in built_in_names():
        path = BUILT_IN_FOLDER / f"{use}.py"
    else:
        raise ValueError(f"no built-in evaluator `{use}`, and not a .py file. {suggest(use, built_in_names())}")
    try:
        source = decode_source(path.read_bytes())
        module = _parsed(source)
    except OSError as error:
        raise ValueError(f"{use}: {error.strerror}") from None
    except (SyntaxError, UnicodeError) as error:
        raise ValueError(f"{use}: not valid Python: {error}") from None

    for name in imports_of(source):
        sibling = path.parent / name
        is_local = use.endswith(".py") and name != path.stem and sibling.with_name(f"{name}.py").exists()
        if name in ("", "recon_pipeline", path.parent.name) or is_local:
            raise ValueError(
                f"{use} imports `{name or '.'}`, which would not be pinned. Keep an evaluator in one file."
            )
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if "evaluate" not in functions:
        raise ValueError(f"{use} has no `def evaluate(...)`")
    signature = functions["evaluate"].args
    if signature.vararg or signature.kwarg or signature.posonlyargs:
        raise ValueError(f"{use}: `evaluate` must name each thing it needs: no *args, **kwargs or /")

    names = [argument.arg for argument in signature.args]
    for name in names:
        if name not in NEEDS:
            raise ValueError(f"{use}: nothing supplies `{name}`; settings go after `*`. {suggest(name, NEEDS)}")
    required = len(names) - len(signature.defaults)
    keywords = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    settings = {argument.arg: Setting(argument.annotation, default) for argument, default in keywords}
    if misplaced := [name for name in settings if name in NEEDS]:
        raise ValueError(f"{use}: `{misplaced[0]}` is not a setting, so it goes before `*`")
    return EvaluatorFile(source, names[:required], names[required:], settings, _constants(module))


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
