"""The function that an evaluator names, in its loaded file. Users' files are loaded only in child processes."""

import __future__

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, ModuleType
from typing import Any

from recon_pipeline.contracts.evaluator_files import ROOT_RUN, Parameter, definition_of
from recon_pipeline.contracts.snapshot import Evaluator, split_use
from recon_pipeline.core.errors import suggest
from recon_pipeline.core.records import hash_bytes, short_hash

_compiled: Callable[..., CodeType] = cache(compile)


def load_module(use: str, source: str) -> ModuleType:
    module = ModuleType(f"evaluator_{short_hash(hash_bytes(source.encode()))}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(_compiled(source, split_use(use)[0], "exec", dont_inherit=True), vars(module))
    return module


def parameters_in(module: ModuleType, use: str) -> list[Parameter]:
    """Of a function that is assigned or imported. Raises ValueError with the cause."""
    file, name = split_use(use)
    if name not in vars(module):
        raise ValueError(f"{file} has no `{name}`. {suggest(name, [one for one in vars(module) if one[0] != '_'])}")
    found = vars(module)[name]
    if inspect.isclass(found):
        raise ValueError(f"{use} is a class. Assign an instance of it in the file, and name that")
    if not callable(found) and not _is_run_evaluator(found):
        raise ValueError(f"{use} is of type {type(found).__name__}, and not a function")
    parameters = list(inspect.signature(found if callable(found) else found.evaluate_run).parameters.values())
    if _is_run_evaluator(found):
        return [Parameter("run"), Parameter("example", is_required=parameters[1].default is inspect.Parameter.empty)]
    if any(one.kind is one.POSITIONAL_ONLY for one in parameters):
        raise ValueError(f"{use} must take its arguments by name: no /")
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return [Parameter(one.name, one.default is one.empty) for one in named]


def function_in(module: ModuleType, evaluator: Evaluator) -> Callable[..., Any]:
    """It takes each need by its name."""
    name = split_use(evaluator.use)[1]
    found = vars(module)[name]
    if _is_run_evaluator(found):
        if not (definition := definition_of(name, evaluator.source)):
            return lambda run, example=None: found.evaluate_run(run, example)
        found = _without_run_evaluator(definition, module)
    if "run" in evaluator.needs + evaluator.optional and ROOT_RUN in inspect.signature(found).parameters:
        return lambda run, **others: found(**{ROOT_RUN: run}, **others)
    return found  # type: ignore[no-any-return]


def _is_run_evaluator(found: object) -> bool:
    return hasattr(found, "evaluate_run")


def _without_run_evaluator(definition: ast.FunctionDef | ast.AsyncFunctionDef, module: ModuleType) -> Any:
    """The function beneath `@run_evaluator`, which would take its `inputs` from an example that live runs lack."""
    code = ast.parse(ast.unparse(definition))
    del code.body[0].decorator_list[:1]  # type: ignore[attr-defined]
    defined: dict[str, Any] = {}
    exec(compile(code, module.__name__, "exec", __future__.annotations.compiler_flag), vars(module), defined)
    return defined[definition.name]
