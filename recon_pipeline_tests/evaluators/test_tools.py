import pytest

from recon_pipeline.evaluators import retries, tool_arguments, tool_errors, tool_loops

FIND = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


def call(name="find", args=None, output="ok", error=None):
    return {"name": name, "args": {"id": 1} if args is None else args, "output": output, "error": error}


@pytest.mark.parametrize("evaluator", [retries, tool_arguments, tool_errors, tool_loops])
def test_no_calls_pass_but_an_unknown_trace_does_not(evaluator):
    assert evaluator.evaluate([])["score"] == 1
    assert evaluator.evaluate(None)["score"] is None


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (call(args={"id": "1"}), "id: "),
        (call(args='{"id": '), "not a JSON object"),
        (call("fnd"), "no such tool"),
    ],
)
def test_one_bad_call_fails(bad, named):
    result = tool_arguments.evaluate([call(), bad], schemas={"find": FIND})
    assert result["score"] == 0
    assert "call 2" in result["comment"]
    assert named in result["comment"]


def test_schemas_come_from_the_run_if_the_contract_has_none():
    inputs = {"tools": [{"type": "function", "function": {"name": "find", "parameters": FIND}}]}
    assert tool_arguments.evaluate([call()], inputs)["score"] == 1
    assert tool_arguments.evaluate([call(args={})], inputs)["score"] == 0
    assert tool_arguments.evaluate([call()], {"question": "?"})["score"] is None


GEMINI_FIND = {
    "type": "OBJECT",
    "required": ["id"],
    "min_properties": "1",
    "any_of": None,
    "properties": {
        "id": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"], "default": None},
        "type": {"type": "ARRAY", "items": {"type": "STRING"}, "nullable": True},
    },
}


@pytest.mark.parametrize(
    "inputs",
    [
        {"tools": [{"name": "find", "input_schema": FIND}]},
        {"toolConfig": {"tools": [{"toolSpec": {"name": "find", "inputSchema": {"json": FIND}}}, {"cachePoint": {}}]}},
        {"tools": [{"function_declarations": [{"name": "find", "parameters": GEMINI_FIND}]}, {"google_search": {}}]},
        {"config": {"tools": [{"functionDeclarations": [{"name": "find", "parameters": GEMINI_FIND}]}]}},
        {"config": {"tools": [{"function_declarations": [{"name": "find", "parameters_json_schema": FIND}]}]}},
    ],
)
def test_each_providers_form_of_offering_tools(inputs):
    calls = [call(args={"id": 1, "type": None}), call(args={"id": "1"}), call(args={}), call("fnd")]
    assert [tool_arguments.evaluate([one], inputs)["score"] for one in calls] == [1, 0, 0, 0]


def test_a_hosted_call_is_held_only_to_a_schema_in_the_contract():
    hosted = call("web_search", {"query": "tea"}, output="completed") | {"hosted": True}
    assert tool_arguments.evaluate([hosted])["score"] == 1
    assert tool_arguments.evaluate([hosted, call()])["score"] is None
    assert tool_arguments.evaluate([hosted, call()], schemas={"find": FIND})["score"] == 1
    assert "call 2" in tool_arguments.evaluate([hosted, call(args={})], schemas={"find": FIND})["comment"]
    assert tool_arguments.evaluate([hosted], schemas={"web_search": FIND})["score"] == 0
    assert tool_errors.evaluate([hosted])["score"] == 1
    assert tool_errors.evaluate([hosted | {"output": None, "error": "failed"}])["score"] == 0


@pytest.mark.parametrize("schemas", [None, {"find": {}}, {"find": FIND}])
def test_arguments_that_could_not_be_parsed_fail_under_any_schema(schemas):
    invalid = call(args='{"id": ', output=None, error="not valid JSON")
    assert tool_arguments.evaluate([invalid], schemas=schemas)["score"] == 0


def test_a_custom_tool_takes_free_text():
    inputs = {"tools": [{"type": "custom", "name": "find"}]}
    assert tool_arguments.evaluate([call(args="select 1")], inputs)["score"] == 1


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Error: user not found", True),
        ("SQL Error: no such table", True),
        ("ValueError('bad id')", True),
        ("Error executing tool find: timeout", True),
        ("Traceback (most recent call last):", True),
        ("错误：找不到用户", True),
        ("HTTP 503 Service Unavailable", True),
        ('{"error": {"code": 5}}', True),
        ({"success": False}, True),
        ({"status_code": 404}, True),
        ([{"type": "text", "text": "Error: gone"}], True),
        ("Error handling is covered in chapter 3.", False),
        ("Errors: 0", False),
        ("No error", False),
        ("Terror: a history", False),
        ("Standard error: 0.3", False),
        ('{"error": null, "status": "failed"}', False),
        ("", False),
        ([], False),
    ],
)
def test_errors_returned_as_results(output, failed):
    assert tool_errors.evaluate([call(), call(output=output)])["score"] == (not failed)
    assert retries.evaluate([call(output=output), call()], at_most=0)["score"] == (not failed)


def test_tool_error_settings_and_missing_results():
    raised = [call(output=None, error="Timeout")]
    assert tool_errors.evaluate(raised) == {
        "score": 0,
        "comment": "1 of 1 calls failed: call 1 to find: Timeout",
    }
    assert tool_errors.evaluate(raised, ignore=["find"])["score"] == 1
    assert tool_errors.evaluate([call(output="E42 denied")], pattern=r"^E\d+")["score"] == 0
    assert tool_errors.evaluate([call(output=None)])["score"] is None


def test_a_loop_is_the_same_call_with_the_same_result():
    assert tool_loops.evaluate([call(), call("other")] * 2)["score"] == 1
    assert "find was called 3 times" in tool_loops.evaluate([call(), call("other")] * 3)["comment"]
    assert tool_loops.evaluate([call()] * 3)["score"] == 0
    assert tool_loops.evaluate([call()] * 3, ignore=["find"])["score"] == 1
    polling = [call(output=f"{n}%") for n in range(5)]
    assert tool_loops.evaluate(polling)["score"] == 1
    assert tool_loops.evaluate(polling, max_calls=4)["score"] == 0


def test_a_retry_is_a_call_to_a_tool_whose_last_call_failed():
    failed = call(error="Timeout")
    assert retries.evaluate([failed, call(), call(), call()])["score"] == 1
    result = retries.evaluate([failed, call("think"), failed, call(args={"id": 2})])
    assert result == {"score": 0, "comment": "Retries: find (2); 1 allowed."}
