"""Objects and lists in cells, dotted paths, and pages of JSON."""

import json

import pytest

from recon_pipeline_tests.outcome_files.samples import EVENTS, kinds, parquet, read, refusal

RATED = {"key": "id", "label": {"column": "rating", "wrong": ["bad"]}}
SCORED = {"key": "id", "label": {"column": "rating.score", "wrong": ["bad"]}}
A, B = ({"id": key, "at": "2026-03-02"} for key in "ab")


def events(*documents, between="", name="a.json", indent=None):
    return read(between.join(json.dumps(document, indent=indent) for document in documents), EVENTS, name)


@pytest.mark.parametrize(
    "cell",
    ['{"score": "bad"}', '["bad"]', "{'score': 'bad'}", "[]", "{}", '{"score": "b', "[object Object]", "@{score=bad}"],
)
def test_an_object_is_no_label_key_or_time(cell):
    (label,) = read(f"id\trating\n1\t{cell}\n", RATED)
    key, time = read(f"id\tat\n{cell}\t2026-03-02\n1\t{cell}\n", EVENTS)
    assert kinds([label, key, time]) == ["rejected"] * 3
    assert "list or an object" in label.reason and "bad" not in label.reason and key.key is None


def test_typed_objects_are_no_labels_either():
    assert kinds(read('[{"id": 1, "rating": [true]}]', RATED, "a.json")) == ["rejected"]
    assert kinds(read(parquet(id=[1], rating=[{"score": "bad"}]), RATED, "a.parquet")) == ["rejected"]


def test_text_in_brackets_is_still_text():
    guid = "{3F2504E0-4F89-11D3-9A0C-0305E82C3301}"
    (row,) = read(f"id,rating\n{guid},[Bug] fixed\n", RATED)
    assert (row.key, row.is_right) == ((guid,), True)
    rows = read("id,reopens\n1,[]\n2,[7]\n", {"key": "id", "label": {"column": "reopens", "right": ["[]"]}})
    assert [row.is_right for row in rows] == [True, False]


def test_dotted_paths():
    ratings = [{"score": "bad"}, {"score": "good"}, None]
    rows = [{"id": n, "rating": rating} for n, rating in enumerate(ratings)]
    files = {"a.json": json.dumps({"tickets": rows}), "a.parquet": parquet(id=[0, 1, 2], rating=ratings)}
    for name, content in files.items():
        assert [row.is_right for row in read(content, SCORED, name)] == [False, True, None]
    assert kinds(read(json.dumps(rows[2]), SCORED, "a.jsonl")) == ["ignored"]
    assert "no column `rating.score`" in refusal('{"id": 1, "rating": {"stars": 1}}', SCORED, "a.jsonl")


def test_a_path_keeps_types_and_reaches_into_lists():
    source = {"key": "data.id", "value": {"total": {"column": "data.lines.0.net", "type": "decimal"}}}
    (row,) = read('{"data": [{"data": {"id": 7, "Lines": [{"net": 1.234}]}}]}', source, "a.json")
    assert (row.key, row.value) == (("7",), {"total": 1.234})


def test_where_looks_in_lists_and_repeated_columns():
    rows = [A | {"tags": tags} for tags in (["x", "bot"], ["x"], [], [{"name": "bot"}])]
    found = read(json.dumps(rows), EVENTS, "a.json", where={"tags": "bot"})
    assert kinds(found) == ["stated", "ignored", "ignored", "rejected"]
    assert kinds(read(json.dumps(rows[3:]), EVENTS, "a.json", where={"tags.name": "bot"})) == ["stated"]
    text = "id,tags,tags,rating\n1,x,bot,bad\n2,bot,,bad\n3,x,y,bad\n"
    assert kinds(read(text, RATED, where={"tags": "bot"})) == ["stated", "stated", "ignored"]


@pytest.mark.parametrize(
    "says",
    [
        {"has_more": True}, {"hasMore": "true"}, {"next": "/2"}, {"next_page": 2}, {"nextPageToken": "x"},
        {"@odata.nextLink": "/2"}, {"links": {"next": "/2"}}, {"links": [{"rel": "next", "href": "/2"}]},
        {"paging": {"next": {"after": "1"}}}, {"meta": {"has_more": True}}, {"end_of_stream": False},
        {"isLast": False}, {"done": False}, {"total": 2}, {"total": {"value": 2}}, {"meta": {"total_pages": 2}},
        {"pageInfo": {"hasNextPage": True}}, {"offset": "itrX/recY"}, {"incomplete_results": True},
        {"previous": "/1", "next": None}, {"startAt": 50, "isLast": True}, {"page": 3, "has_more": False},
    ],
    ids=str,
)  # fmt: skip
def test_a_page_of_a_longer_list_counts_and_covers_nothing(says):
    row, gap = events({"data": [A], **says})
    assert (row.kind, gap.kind, gap.line) == ("stated", "rejected", 2)
    assert "covers no time" in gap.reason


@pytest.mark.parametrize(
    "says",
    [
        {"has_more": False, "links": {"next": "/2"}}, {"next": None, "previous": None, "count": 1},
        {"end_of_stream": True, "after_cursor": "x"}, {"page": 1, "total_pages": 1, "offset": 0},
        {"response_metadata": {"next_cursor": ""}}, {"nextSyncToken": "x"}, {"links": {"next": {"href": None}}},
    ],
    ids=str,
)  # fmt: skip
def test_a_whole_list_covers(says):
    assert kinds(events({"data": [A], **says})) == ["stated"]


def test_an_empty_page_may_say_that_more_follows():
    assert kinds(events({"data": [], "has_more": True})) == ["rejected"]


def test_only_events_need_every_page():
    assert kinds(read('{"data": [{"id": 1, "rating": "bad"}], "has_more": true}', RATED, "a.json")) == ["stated"]


@pytest.mark.parametrize("form", [{}, {"between": "\n", "name": "a.jsonl"}, {"between": "\n", "indent": 2}])
def test_pages_one_after_another(form):
    first, last = {"data": [A], "next": "/2", "total": 2}, {"data": [B], "previous": "/1", "total": 2}
    for pages in ([first, last], [[A], [], [B]], [[first, last]], [[[A], [B]]], [A, B]):
        assert [(row.line, row.key) for row in events(*pages, **form)] == [(1, ("a",)), (2, ("b",))]
    assert kinds(events(first, first, **form)) == ["stated", "stated", "rejected"]
    assert kinds(events([A], {"message": "rate limit"}, **form)) == ["stated", "rejected"]


def test_a_page_of_a_longer_list_gives_no_sum():
    source = {"key": "id", "value": {"total": {"column": "amount", "type": "decimal", "combine": "sum"}}}
    row, why = read('{"data": [{"id": 1, "amount": 5}], "has_more": true}', source, "a.json")
    assert (row.value, row.complete) == ({}, False) and "may lack rows" in why.reason
