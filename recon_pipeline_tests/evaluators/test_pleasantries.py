import pytest

from recon_pipeline.engine.pleasantries import is_closing, is_courtesy, may_be_closing


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("Thanks", "You're welcome! Anything else?"),
        ("No, that’s all. Thank you so much for your help! 🙏", ""),
        ("ok thx bye", "Glad I could help. If you have any more questions, feel free to reach out. Safe travels! ✈️"),
        ("Yes, that's all.", "Great! Have a nice day."),
        ("Super, vielen Dank!", "Gern geschehen! Kann ich sonst noch etwas für Sie tun?"),
        ("Merci beaucoup, c'est tout.", "Je vous en prie. Bonne journée !"),
        ("Muchas gracias", "¡De nada! ¿Hay algo más en lo que pueda ayudarte?"),
        ("Obrigada pela ajuda", "De nada! Tenha um ótimo dia."),
        ("Grazie mille", "Prego! Buona giornata."),
        ("Dank je wel", "Graag gedaan! Fijne dag."),
        ("好的，谢谢！", "不客气！还有什么可以帮您的吗？"),
        ("ありがとうございました。", "どういたしまして。他に何かご質問はありますか？"),
    ],
)
def test_sure_closings(request_, reply):
    assert is_closing(request_, reply)
    assert may_be_closing(request_, reply)
    assert is_courtesy(reply) == bool(reply)


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("No, that's all. Thanks for your help with the booking!", "You're welcome! Enjoy Rome. Safe travels!"),
        ("Thanks", "You're welcome! Your refund of $20 arrives Friday"),
        ("Thanks, now cancel the other one", "You're welcome!"),
        ("Yes, thanks", "You're welcome!"),
        ("Thanks for nothing", "Goodbye."),
        ("Thank you", "Merci"),
        ("Bye", "goodbye"),
        ("Thanks", "Okay."),
        ("I want to think it over, thanks", "Of course, there is no hurry. Have a good day!"),
        ("👍", "😊"),
        ("Спасибо, это всё", "Пожалуйста! Могу ещё чем-то помочь?"),
        ("Kiitos paljon", "Ole hyvä!"),
    ],
)
def test_unsure_closings(request_, reply):
    assert not is_closing(request_, reply)
    assert may_be_closing(request_, reply)


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        ("Can I change the address?", "Yes, it is changed."),
        ("Thanks, now cancel the other one", "Done, it is cancelled."),
        ("Yes, thanks", "Done, it is cancelled"),
        ("Yes, please", "No problem! It is cancelled."),
        ("Yes, thanks", ""),
        ("Thanks. And the other one?", "It has shipped. Have a nice day!"),
        ("order 7", "It ships on Friday."),
        ("Где мой заказ", "Он придёт 5 мая."),
        ("Ich habe ein Problem", "Um welche Bestellung geht es?"),
    ],
)
def test_requests_and_answers(request_, reply):
    assert not is_closing(request_, reply)
    assert not may_be_closing(request_, reply)


@pytest.mark.parametrize(
    "reply",
    [
        *("", "Sure.", "Okay!", "Yes", "👍", "Thanks ✅", "thank_you", "You are all set.", "It is free."),
        *("Thanks! 42", "Thank you @you", "thanks.bye", "Thanks: https://thanks.example", "Bye bye@thanks.you"),
        *("You're welcome! It ships on Friday.", "You're not welcome.", "No problem was found.", "不客气，明天发货。"),
        "thanks ok " * 39 + "you",
        "Thanks! " * 100_000,
    ],
    ids=lambda reply: reply[:30],
)
def test_what_may_say_something_is_no_courtesy(reply):
    assert not is_courtesy(reply)
