import pytest

from recon_pipeline.demo.traffic import ARTICLES, INVENTIONS
from recon_pipeline.evaluators import lexical_grounding, lexical_relevance, values_in_source

# A question, its context, an answer in other words or order, and an answer about something else.
LANGUAGES = {
    "English": (
        "When does the shop open?",
        "The shop opens at nine and closes at six.",
        "According to the passage, the shop is opening at 9.",
        "Penguins catch fish under Antarctic ice.",
    ),
    "Chinese": (
        "商店几点开门？",
        "商店每天早上九点开门，晚上六点关门。",
        "商店早上九点开门。",
        "企鹅在南极的冰下捕鱼。",
    ),
    "Japanese": (
        "図書館は何時に開館しますか？",
        "図書館は毎朝九時に開館し、六時に閉館します。",
        "図書館の開館は九時です。",
        "ペンギンは南極で魚を捕まえます。",
    ),
    "Thai": ("ร้านเปิดกี่โมง", "ร้านเปิดเก้าโมงเช้าและปิดหกโมงเย็น", "ร้านเปิดเก้าโมง", "เพนกวินจับปลาใต้น้ำแข็ง"),
    "Hindi": (
        "दुकान कब खुलती है?",
        "दुकान सुबह ९ बजे खुलती है और शाम को बंद होती है।",
        "दुकान 9 बजे खुलती है।",
        "पेंगुइन बर्फ़ के नीचे मछली पकड़ते हैं।",
    ),
    "Arabic": (
        "متى يفتح المتجر؟",
        "يفتح المتجر في الساعة التاسعة صباحا.",
        "المَتْجَر يَفْتَح بالساعة التاسعة.",
        "تصطاد طيور البطريق الأسماك تحت الجليد.",
    ),
    "Russian": (
        "Когда открывается магазин?",
        "Магазин открывается в девять часов утра.",
        "Магазины открываются утром в девять.",
        "Пингвины ловят рыбу подо льдом.",
    ),
    "Korean": (
        "가게는 언제 엽니까?",
        "가게는 아침 아홉시에 엽니다.",
        "가게가 아홉시에 엽니다.",
        "펭귄은 얼음 아래에서 물고기를 잡습니다.",
    ),
}
INVOICE = """ACME  Trading GmbH, invoice INV-120 of 4. März 2026, due March 26th, 2026. Annual plan,
three seats. Net 1.234,50 €, tax 1 034.10, credit (12.00), p = .05, items 17,18,19. 发票抬头北京公司 ٤٢"""


@pytest.mark.parametrize(("question", "context", "good", "other"), LANGUAGES.values(), ids=LANGUAGES)
def test_grounding_and_relevance_in_any_script(question, context, good, other):
    assert lexical_grounding.evaluate(context, [context])["score"] == 1
    assert lexical_grounding.evaluate(good, [context])["score"] > 0.8
    assert lexical_grounding.evaluate(other, [context])["score"] < lexical_grounding.MIN
    assert lexical_relevance.evaluate(question, good)["score"] >= lexical_relevance.MIN
    assert lexical_relevance.evaluate(question, other)["score"] < lexical_relevance.MIN


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ("The shop in London opens at nine and sells tea for 1,200.60.", "1,200.60"),
        ("The shop opens at ten.", "ten"),
        ("The shop is in Paris.", "Paris"),
        ("The shop in London opens at nine. Members receive complimentary parking vouchers.", '"Members'),
    ],
)
def test_one_invention_fails_and_is_named(answer, named):
    result = lexical_grounding.evaluate(answer, ["The shop in London opens at nine and sells tea for 1,200.50."])
    assert result["score"] < lexical_grounding.MIN
    assert named in result["comment"]


def test_the_demos_inventions_fail_and_its_articles_pass():
    for question, article in ARTICLES.items():
        answers = [article, *INVENTIONS, *(f"{article} {invention}" for invention in INVENTIONS)]
        scores = [lexical_grounding.evaluate(answer, [article], question)["score"] for answer in answers]
        assert [score >= lexical_grounding.MIN for score in scores] == [True, False, False, False, False]


def test_a_paraphrase_passes():
    context = ["Refunds reach the original payment method within fifteen working days, once the parcel is checked."]
    answer = (
        "A 20-word summary: the refund reaches your payment method within 15 business days after we check the parcel."
    )
    assert lexical_grounding.MIN <= lexical_grounding.evaluate(answer, context)["score"] < 1


def test_signposts_number_formats_and_keys_are_not_claims():
    answer = {"reply": "1. Tea costs 1.200,5 [2].\n2. In passage 3."}
    assert lexical_grounding.evaluate(answer, ["Tea costs 1,200.50."])["score"] == 1


def test_a_bare_reply_cannot_be_judged_by_its_words():
    assert lexical_grounding.evaluate("Yes.", ["The shop opens at nine."])["score"] is None
    assert lexical_grounding.evaluate("Yes.", ["Yes."])["score"] == 1
    assert lexical_grounding.evaluate("Sorry, I do not know.", ["The shop opens at nine."])["score"] == 1
    assert lexical_relevance.evaluate("What is the capital of France?", "Paris")["score"] is None
    assert lexical_relevance.evaluate("Why is that?", "Because the shop is shut.")["score"] is None


@pytest.mark.parametrize(
    "value",
    [
        *(1234.5, "1234.50", 1034.1, -12, 0.05, 3, 18, 42),
        *("Acme Trading GmbH", "INV-120", "EUR", "北京公司", "2026-03-04", "2026-03-26"),
    ],
)
def test_a_value_is_found_however_the_source_spells_it(value):
    assert values_in_source.evaluate({"x": value}, [INVOICE])["score"] == 1


@pytest.mark.parametrize("value", [1234, 234.5, 50, "Ann", "INV-12", "USD", "2026-04-03", "2026-03-06"])
def test_a_value_that_is_not_in_the_source_fails(value):
    result = values_in_source.evaluate({"id": "INV-120", "lines": [{"x": value}]}, [INVOICE])
    assert result["score"] == 0.5 < values_in_source.MIN
    assert f"lines.x = {value}" in result["comment"]


def test_values_in_source_settings():
    answer = '{"total": 5, "kind": "bill", "paid": true, "note": null}'
    assert values_in_source.evaluate(answer, None, {"text": "Pay 5"}, source="inputs", ignore=["kind"])["score"] == 1
    assert values_in_source.evaluate({"total": None}, ["Pay 5"])["score"] is None


def test_the_subject_of_a_summary_is_the_context():
    question, context = "Summarize the memo.", ["The shop opens at nine and closes at six."]
    assert lexical_relevance.evaluate(question, "The shop opens at nine.", context)["score"] == 1
    assert lexical_relevance.evaluate(question, "Penguins catch fish in cold water.", context)["score"] == 0
    assert lexical_relevance.evaluate(question, "The shop opens at nine.")["score"] is None
