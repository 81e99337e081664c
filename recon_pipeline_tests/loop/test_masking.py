import time

import pytest

from recon_pipeline.contracts.masking import mask_example
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.contracts.todays_masks import todays_masks

MASK = Mask(["email", "iban", "card", "phone"], ["name"], [r"C-\d{6}"])
SPELLINGS = {
    "card": [
        *("4111111111111111", "4111\u00a01111\u00a01111\u00a01111", "4111-1111-1111-1112", "4111.1111.1111.1111"),
        *("4111  1111\n1111 - 1111", "3782 822463 10005", "3056 930902 5904", "6205500000000000004"),
        *("４１１１１１１１１１１１１１１１", "4111\u20111111\u20111111\u20111111"),
    ],
    "phone": [
        *("(555)123-4567", "555-123-4567", "555.123.4567", "1-800-555-0142", "555\u202f123\u202f4567"),
        *("+49 30 1234567", "+49\u00a0(0)30\u00a01234567", "+15551234567", "0049 30 1234567", "030 1234567"),
        *("030/123 45 67", "(030)1234567", "01711234567", "020 7946 0958", "06 12 34 56 78", "06.12.34.56.78"),
    ],
    "iban": [
        *("DE89370400440532013000", "DE89\u00a03704\u00a00044\u00a00532\u00a00130\u00a000", "BE68 5390 0754 7034"),
        *("de89 3704 0044 0532 0130 00", "DE89-3704-0044-0532-0130-00", "DE89 3704 0044 0532 0130 01"),
    ],
    "email": ["ana.lima+x@shop.example", "o'brien@shop.example", "ana＠shop.example"],
}


def masked(text, mask=MASK):
    example = mask_example({"inputs": {"text": text}, "outputs": {"customer": {"name": "Ana Lima"}}}, mask)
    assert example["outputs"] == {"customer": {"name": "[name-1]"}}
    assert mask_example(example, mask) == example
    return example["inputs"]["text"]


@pytest.mark.parametrize("kind", SPELLINGS)
def test_no_spelling_and_no_neighbour_hides_a_value(kind):
    for around in ("{}", "Doe,{},x", "17,{},2026-01-05", "It is {}.", "(see {})", "请用{}谢谢", "a\t{}\n", "€ {} €"):
        for value in SPELLINGS[kind]:
            assert masked(around.format(value)) == around.format(f"[{kind}-1]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a@x.org, b@x.org and again A@X.org.", "[email-1], [email-2] and again [email-1]."),
        ("a.b@x.org is not ab@x.org", "[email-1] is not [email-2]"),
        ("DE89 3704 0044 0532 0130 00 or DE89370400440532013000", "[iban-1] or [iban-1]"),
        ("IBAN:BE68 5390 0754 7034 BIC", "IBAN:[iban-1] BIC"),
        ("no.4111111111111111 Tel.030 1234567 Tel.555-123-4567", "no.[card-1] Tel.[phone-1] Tel.[phone-2]"),
        ("Doe,2125550142,x", "Doe,[phone-1],x"),
        ("(555) 123-4567 or 555-123-4567; phone: 123 4567", "[phone-1] or [phone-1]; phone: [phone-2]"),
        ("+49 30 1234567 2026-01-05 or +49 30 1234567 119.00", "[phone-1] 2026-01-05 or [phone-1] 119.00"),
        ("in 2026 4111 1111 1111 1111", "in [card-1]"),
        ("邮箱是müller@x.org谢谢", "邮箱是[email-1]谢谢"),
        ("Dear ana\u00a0 LIMA, not Banana Limas: C-123456", "Dear [name-1], not Banana Limas: [masked-1]"),
        ("[email-1] wrote to b@x.org", "[email-1] wrote to [email-2]"),
        ("On 2026-01-05 at 10:30 we billed 1,234.050 100 for INV-0042-2026", None),
        ("01.02.2026 09:30, 05/01/2026 0830, 20260105103000, order 1234567890 at 1767225600000", None),
        ("+1234567.89, +1.234.567,89, 1\u00a0050\u00a0000,00 €, $2125550142, 0.4111111111111111", None),
    ],
)
def test_what_is_masked_and_what_is_left(text, expected):
    assert masked(text) == (expected or text)


def test_different_values_get_different_placeholders():
    example = mask_example({"outputs": {"name": [1.5, 15, -15, "15", "A-1", "A1"]}}, MASK)
    assert example["outputs"]["name"] == [f"[name-{number}]" for number in (1, 2, 3, 2, 4, 5)]


def test_a_number_is_a_phone_by_its_field_and_json_in_a_string_has_fields():
    inputs = {"phone": 2125550142, "cents": 2125550143, "pan": 4111111111111111, "reply": '{"name": "Bo Chen"}'}
    assert mask_example({"inputs": inputs}, MASK)["inputs"] == inputs | {
        "phone": "[phone-1]",
        "pan": "[card-1]",
        "reply": '{"name": "[name-1]"}',
    }


def test_a_pattern_does_not_eat_placeholders():
    assert masked("Ana Lima, 7", Mask([], ["name"], [r"\d+"])) == "[name-1], [masked-1]"


@pytest.mark.parametrize("piece", ["a", "a@", "0", "01 ", "4111 ", "ab12 "])
def test_no_long_text_is_slow(piece):
    started = time.process_time()
    mask_example({"inputs": {"text": piece * (20_000 // len(piece))}}, MASK)
    assert time.process_time() - started < 2


def test_todays_mask_is_the_files_and_no_slip_lifts_it(bench):
    def kinds(text):
        bench.write("contracts/app.yaml", text)
        return [mask.kinds for mask in todays_masks(bench.ledger, bench.root).values()]

    assert kinds("runs: {name: app}\nmask: [emial]") == [["card", "email", "iban", "phone"]]
    assert kinds("runs: {name: app}\nchekcs: {}\nmask: [email]") == [["email"]]
    kinds("runs: {name: app}\nmask: [card]")
    bench.run()
    assert kinds("runs: {name: app") == kinds("runs: {name: app}\nmaks: [card]") == [["card"]]
    assert kinds("runs: {name: app}") == []
    (bench.root / "contracts/app.yaml").unlink()
    assert todays_masks(bench.ledger, bench.root)["app"].kinds == ["card"]
    bench.write("contracts/renamed.yaml", "runs: {name: app}\nmask: [iban]")
    bench.run()
    assert todays_masks(bench.ledger, bench.root)["app"].kinds == ["iban"]
