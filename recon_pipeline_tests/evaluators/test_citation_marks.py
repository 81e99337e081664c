import inspect

import pytest

from recon_pipeline.evaluators import citations, lexical_grounding, values_in_source

CONTEXT = ["The shop opens at nine and was built in 2019. It has 80 m²."]
DOCUMENTS = [{"text": "Nine.", "metadata": {"filename": "hours.pdf"}}, {"text": "Six."}]
MARKS = [
    *("【4:0†source】", "【4:0†hours 2024.pdf】", "【12†L3-L8】", "[4:0†source]", "【4】"),
    *(
        "\ue200cite\ue202turn0file0\ue201",
        "\ue200filecite\ue202turn0file0\ue202L4-L7\ue201",
        " citeturn0search3turn1news2",
    ),
    *(" :contentReference[oaicite:0]{index=0}", " [cite: 4, 5]", '<cite index="4-1"></cite>'),
    *(" [1]", "[1][4]", " [1, 2]", " [1–3]", " [1; 4]", "[^3]", "[^note4]", " [4, p. 12]", " [S4]", " [kb-17]"),
    *(" [doc2]", " [doc_2]", " [Source 1, Source 4]", " [Source: report 2024]", " [hours_2024.pdf#page=4]"),
    *(" (Source 2)", " (Sources 1 and 4)", " (see Doc. 4)", " (Source: hours.pdf, p. 4)", " (p. 4)"),
    *("¹", "¹²", "<sup>4</sup>", "<sup>[4]</sup>"),
    *(" [4](https://a.example/77)", " [[4]](https://a.example/x_(77))", " ([shop4.com](https://shop4.com/?id=77))"),
    "[^4]\n\n[^4]: https://a.example/77",
]


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_is_no_number_and_hides_none(mark):
    for claim, passes in {"The shop opens at nine": True, "built in 2019": True, "built in 2018": False}.items():
        assert (lexical_grounding.evaluate(claim + mark, CONTEXT)["score"] == 1) == passes
        assert values_in_source.evaluate({"fact": claim + mark}, CONTEXT)["score"] == passes
    assert lexical_grounding.evaluate(f"The shop{mark} opens at 11.", CONTEXT)["score"] < lexical_grounding.MIN


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("The [shop](https://a.example/77) opens at nine", True),
        ("It has 80 m²", True),
        ({"fact": "built in 2019", "sources": [1, 4]}, True),
        ("The shop opens at [11](https://a.example) or [11 sharp](https://a.example)", False),
        ("The shop was built in [2018]", False),
        ("The shop opens at nine (11)", False),
        ("The shop opens at nine [1,200]", False),
        ("The shop opens at nine [INV-77]", False),
        ("It has 10⁶ m²", False),
        ({"fact": "built in 2019", "rooms": [1, 4]}, False),
    ],
)
def test_what_is_not_a_mark_is_looked_up(answer, passes):
    assert (lexical_grounding.evaluate(answer, CONTEXT)["score"] >= lexical_grounding.MIN) == passes
    assert (values_in_source.evaluate(answer, CONTEXT)["score"] == 1) == passes


def test_a_footnote_in_the_source_does_not_join_its_number():
    for evaluator in (lexical_grounding, values_in_source):
        assert evaluator.evaluate({"year": 2019}, ["Built in 2019¹."])["score"] == 1


def test_the_files_know_the_same_marks():
    assert lexical_grounding._CITATION_MARK.pattern == values_in_source._CITATION_MARK.pattern
    one, other = (inspect.getsource(file._without_source_numbers) for file in (lexical_grounding, values_in_source))
    assert one == other


@pytest.mark.parametrize(
    ("mark", "score"),
    [
        *(
            (mark, 1)
            for mark in ("【4:0†hours.pdf】", "[^2]", " [doc2]", " [doc_2]", " [cite: 1, 2]", "²", "<sup>2</sup>")
        ),
        *((mark, 0) for mark in ("【4:0†other.pdf】", " [doc_3]", "³", "【4:0†source】[3]", " on 80 m²")),
        *((mark, None) for mark in ("【4:0†source】", "\ue200cite\ue202turn0file0\ue201", "【4:0†source】[1]")),
    ],
)
def test_citations_vouches_only_for_a_mark_that_names_its_document(mark, score):
    assert citations.evaluate(f"It opens at nine{mark}.", DOCUMENTS)["score"] == score
