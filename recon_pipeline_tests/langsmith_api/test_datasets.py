from dataclasses import replace

import pytest

from recon_pipeline.langsmith.datasets import (
    Example,
    create_examples,
    dataset_version,
    ensure_dataset,
    find_dataset,
    read_examples,
    update_examples,
)
from recon_pipeline.langsmith.failures import NotFound, Refused, Taken

from ..langsmith_standin import DROP, Reply
from .traffic import either, uid

multipart = either("multipart_examples")
atomic = either("atomic_batches")


def examples(count):
    made = [
        Example(uid(n), {"q": f"é {n}"}, {"a": n}, {"origin": "outcome"}, ("test",), uid(f"run {n}"))
        for n in range(count)
    ]
    return sorted(made, key=lambda example: example.id)


@pytest.fixture
def dataset(connection, multipart):
    return ensure_dataset(connection, "golden")


def test_a_dataset_is_made_once_despite_a_lost_reply(langsmith, connection):
    assert find_dataset(connection, "golden") is None
    langsmith.interrupt("POST /api/v1/datasets", DROP)
    dataset_id = ensure_dataset(connection, "golden")
    assert ensure_dataset(connection, "golden") == find_dataset(connection, "golden") == dataset_id
    assert (list(langsmith.datasets), langsmith.writes) == ([dataset_id], 1)


def test_a_dataset_made_meanwhile_by_someone_else_is_used(langsmith, connection, dataset):
    langsmith.interrupt("GET /api/v1/datasets", Reply(200, []))
    assert ensure_dataset(connection, "golden") == dataset


def test_examples_read_back_as_written(langsmith, connection, dataset, multipart):
    written = examples(230)
    create_examples(connection, dataset, written)
    assert langsmith.requests[-1].is_multipart == multipart
    assert read_examples(connection, dataset) == written
    ids = [example.id for example in written[:120]]
    assert read_examples(connection, dataset, [*ids, uid("absent"), "no-uuid"]) == written[:120]


def test_an_update_replaces_the_reference_and_old_versions_stay(connection, dataset):
    empty = dataset_version(connection, dataset)
    first, second = examples(2)
    create_examples(connection, dataset, [first, second])
    version = dataset_version(connection, dataset)
    revised = replace(first, outputs={"b": "revised"}, metadata={"origin": "review"})
    withdrawn = replace(second, outputs=None, splits=("retired",))
    update_examples(connection, dataset, [revised, withdrawn])
    assert read_examples(connection, dataset) == [revised, withdrawn]
    assert read_examples(connection, dataset, as_of=version) == [first, second]
    assert read_examples(connection, dataset, as_of=empty) == []
    assert empty < version < dataset_version(connection, dataset)


def test_a_persons_edit_shows(langsmith, connection, dataset):
    [example] = examples(1)
    create_examples(connection, dataset, [example])
    langsmith.edit_example(example.id, outputs={"a": "better"})
    assert read_examples(connection, dataset) == [replace(example, outputs={"a": "better"})]


def test_a_deleted_example_is_unlisted_and_stays_taken(langsmith, connection, dataset, atomic):
    fresh, deleted = examples(2)
    create_examples(connection, dataset, [deleted])
    langsmith.delete_example(deleted.id)
    with pytest.raises(Taken):
        create_examples(connection, dataset, [fresh, deleted])
    with pytest.raises(NotFound):
        update_examples(connection, dataset, [deleted])
    assert read_examples(connection, dataset) == ([] if atomic else [fresh])


def test_a_lost_reply_is_not_mistaken_for_a_taken_id(langsmith, connection, dataset):
    langsmith.interrupt("POST", DROP)
    create_examples(connection, dataset, examples(3))
    assert read_examples(connection, dataset) == examples(3)


def test_a_retry_does_not_mistake_another_example_for_its_own(langsmith, connection, dataset):
    [example] = examples(1)
    create_examples(connection, dataset, [example])
    langsmith.interrupt("POST", 503)
    with pytest.raises(Taken):
        create_examples(connection, dataset, [replace(example, outputs={"a": "other"})])


def test_bad_examples_are_refused(langsmith, connection, dataset):
    [example] = examples(1)
    langsmith.broken[example.id] = 422
    for batch in ([example], [replace(example, id="case-1")], [replace(example, id=uid("twice"))] * 2):
        with pytest.raises(Refused):
            create_examples(connection, dataset, batch)
    assert langsmith.examples("golden") == []


def test_a_run_id_that_langsmith_cannot_hold_is_left_off(connection, dataset):
    create_examples(connection, dataset, [Example(uid(1), {"q": 1}, None, source_run_id="row-1")])
    assert read_examples(connection, dataset) == [Example(uid(1), {"q": 1}, None)]


def test_nothing_asks_for_nothing(langsmith, connection):
    create_examples(connection, uid("dataset"), [])
    update_examples(connection, uid("dataset"), [])
    assert read_examples(connection, uid("dataset"), ids=[]) == []
    assert langsmith.requests == []


def test_chaos_changes_nothing(langsmith, connection, multipart, atomic):
    langsmith.chaos(0.3, seed=2)
    langsmith.interrupt("PATCH", DROP)
    dataset = ensure_dataset(connection, "golden")
    create_examples(connection, dataset, examples(450))
    revised = [replace(example, outputs={"a": "revised"}) for example in examples(450)]
    update_examples(connection, dataset, revised)
    assert read_examples(connection, dataset) == revised
    assert any(request.status in (429, 500, 502, 503) for request in langsmith.requests)
