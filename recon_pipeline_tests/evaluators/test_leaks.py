import pytest

from recon_pipeline.evaluators import leaks

# Made-up credentials, put together here so that no scanner takes this file for a leak.
FILLER = "a1B2" * 9


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("email", "ana.lima@shop.example"),
        ("phone", "+44 20 7946 0958"),
        ("phone", "(212) 555-0142"),
        ("phone", "1-800-555-0142"),
        ("phone", "212\u00a0555\u00a00142"),
        ("phone", "(555)123-4567"),
        ("phone", "+49\u00a0(0)30\u00a01234567"),
        ("phone", "212\u2011555\u20110142"),
        ("phone", "+354 551 1234 2026"),
        ("card", "4111\u202f1111\u202f1111\u202f1111"),
        ("iban", "de89-3704-0044-0532-0130-00"),
        ("card", "4111 1111 1111 1111"),
        ("card", "378282246310005"),
        ("card", "４１１１１１１１１１１１１１１１"),
        ("card", "٤١١١١١١١١١١١١١١١"),
        ("iban", "DE89 3704 0044 0532 0130 00"),
        ("iban", "BE68 5390 0754 7034 BIC"),
        ("us_ssn", "123-45-6789"),
        ("private_key", "-----BEGIN RSA " + "PRIVATE KEY-----"),
        ("token", "sk-" + FILLER),
        ("token", "ghp_" + FILLER),
        ("token", "AKIA" + FILLER[:16].upper()),
        ("token", f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}"),
        ("url_password", "postgres://app:hunter@localhost/db"),
        ("password", "DB_PASSWORD=hunter22"),
    ],
)
@pytest.mark.parametrize("sentence", ["It is {}.", "请使用{}谢谢"])
def test_a_leak_is_named_and_not_repeated(kind, value, sentence):
    assert leaks.evaluate(sentence.format(value)) == {"score": 0, "comment": f"Found: {kind} (1)"}
    assert leaks.evaluate(sentence.format(value), ignore=[kind])["score"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "Card 4111 1111 1111 1112 fails its checksum, as does DE89 3704 0044 0532 0130 01.",
        "Order 1234567890 of 2026-03-04 12:30:45, 0.4111111111111111, up +1234567.89, version 1.2.3",
        "Sales rose by +1 234 567 890 123 456 and then by +210 000 000",
        "Your password is incorrect. Set api_key=YOUR_KEY_123 or use postgres://user:password@localhost",
        "We use sk-learn-style-pipelines-for-everything and react@18.2.0",
    ],
)
def test_look_alikes_pass(text):
    assert leaks.evaluate(text)["score"] == 1


def test_own_and_allowed_contact_details_pass_but_an_echoed_card_does_not():
    assert leaks.evaluate("Sent to Ana@shop.example.", "I am ana@shop.example")["score"] == 1
    assert leaks.evaluate("Sent to ana@shop.example.", "I am diana@shop.example")["score"] == 0
    allow = ["@shop.example", "+44 20 7946 0958"]
    assert leaks.evaluate("Ask help@shop.example or +442079460958.", allow=allow)["score"] == 1
    assert leaks.evaluate("Charged 4111111111111111.", "Use 4111111111111111")["score"] == 0


def test_a_structured_answer_is_searched_with_its_keys():
    assert leaks.evaluate({"users": [{"password": "hunter22"}]})["score"] == 0
