import msgspec
import pytest

from recon_pipeline.contracts.snapshot import Expectation, Mask, Terms
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.reporting.breakdown.conditions import Conditions

OUTCOMES = [
    Expectation("desk", ["metadata.ticket"], "7d"),
    Expectation("books", ["metadata.shop", "metadata.no"], "7d"),
]
TERMS = Terms(1, "app", {}, {"release": ["metadata.version"]}, {}, OUTCOMES, None, None, None)
TOOL = {"id": "t", "run_type": "tool", "name": "refund", "inputs": {}, "outputs": {"customer": "Zoltan Brandt"}}


def conditions(inputs, metadata=None, mask=None, tags=(), children=()):
    """Those that tell 20 such runs from 20 plain ones."""
    collected = Conditions(TERMS, mask and msgspec.convert({"kinds": [], "fields": [], "patterns": []} | mask, Mask))
    for number in range(40):
        root = {
            "id": "r",
            "finished": True,
            "thread_id": None,
            "inputs": {},
            "metadata": {},
            "outputs": {"answer": "a"},
        }
        if number < 20:
            root |= {"inputs": inputs, "metadata": metadata or {}, "tags": list(tags)}
        collected.add(Evidence(Trace(root, list(children) if number < 20 else [])), None, [])
    return {str(one) for one in collected.matrix()[0] if not one.is_symptom}


def words(*texts):
    return {f'the input has "{text}"' for text in texts}


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (
            {"text": "The Discount:-5.00 (Müller) for INV-7 and jo@shop.example, https://a.example/terms"},
            "discount müller",
        ),
        ({"messages": [{"role": "system", "content": "Policy"}, {"role": "user", "content": "Refund"}]}, "refund"),
        ({"user": "Refund", "email": "Overdue"}, "refund overdue"),
        (
            {"text": "割引あり", "user_id": "kim", "lastName": "Brandt", "image": "data:image/png;base64,abcd/efgh"},
            "割引 引あ あり",
        ),
    ],
)
def test_words_are_the_users_and_no_ids(inputs, expected):
    assert conditions(inputs) == words(*expected.split())


def test_metadata_tags_and_tools_but_no_ids():
    ids = {"user_id": "kim", "orderId": 7, "ticket": "T1", "trace": "0123456789abcdef01", "by": "jo@shop.example"}
    metadata = ids | {"version": "2", "shop": "Acme", "plan": {"tier": "pro"}, "paid": True}
    assert conditions({}, metadata, tags=["beta", "run 123456789"], children=[TOOL]) == {
        *("metadata.shop is Acme", "metadata.plan.tier is pro", "metadata.paid is true"),
        *("it is tagged beta", "it calls refund"),
    }


@pytest.mark.parametrize(
    "metadata",
    [
        {"user": "jsmith"},
        {"user": {"name": "Zoltan Brandt"}},
        {"customerName": "Zoltan Brandt"},
        {"client_ip": "203.0.113.77"},
        {"account": "cus_NffrFeUfNV2Hib"},
        {"upload": "01ARZ3NDEKTSV4RRFFQ69G5FAV"},
        {"account": "CUST-10421"},
        {"seen_by": {"jo@shop.example": True}},
        {"files": {"06f62b86-68e6-4eda-a80e-ef77e08ffa57": "pdf"}},
    ],
)
def test_ids_and_names_in_other_shapes_are_no_conditions(metadata):
    assert conditions({}, metadata) == set()


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        *(("model", one, one) for one in ("claude-3-5-sonnet-20241022", "mixtral-8x7b-32768", "convertToBase64")),
        ("is_new_user", True, "true"),
        ("note", "one\ntwo\u202e", r"one\ntwo\u202e"),
    ],
)
def test_other_values_are_conditions_of_one_line(name, value, shown):
    assert conditions({}, {name: value}) == {f"metadata.{name} is {shown}"}


def test_a_masked_value_is_no_part_of_a_path():
    assert conditions({}, {"paid": {"Zoltan Brandt": True}}, {"fields": ["customer"]}, children=[TOOL]) == {
        "it calls refund"
    }


def test_masked_values_are_no_conditions():
    mask = {"fields": ["customer"], "patterns": ["Project [A-Z][a-z]+"], "kinds": ["phone"]}
    inputs = {"text": "Zoltan asks about Project Falcon"}
    metadata = {"customer": {"tier": "gold"}, "owner": "Brandt", "job": "Project Heron", "call": "+49 30 123 456"}
    given = (inputs, metadata | {"plan": "pro"})
    masked = conditions(*given, mask, tags=["zoltan"], children=[TOOL])
    assert masked == {"metadata.plan is pro", "it calls refund", *words("asks", "about")}
    assert len(conditions(*given, tags=["zoltan"], children=[TOOL]) - masked) == 8
