"""The phrases that end conversations, for `pleasantries`.

`|` separates choices, `( )` groups them, and `[ ]` is optional. Case and punctuation do not count. Of two choices that
begin alike, the longer comes first. No phrase may state a fact, make a promise or ask for anything.
"""

from typing import NamedTuple


class Phrases(NamedTuple):
    thanks: str
    goodbye: str
    done: str
    """A user has no more to ask."""
    user_filler: str
    """Harmless beside the above, but alone it may be consent."""
    welcome: str
    """An assistant answers thanks."""
    offer: str
    """It offers more help."""
    filler: str
    """Harmless beside those, but alone it may be an answer."""


_I_AM, _YOU_ARE, _THAT_IS = "(i'm|i am|im)", "(you're|you are|youre)", "(that's|that is|thats)"
_LATER = "(in the (future|meantime)|later [on]|today|[at] any time|anytime|again|soon)"
_HELP = "[any] [more|further|other|additional] (questions|question|concerns|assistance|help)"
_NEED = f"[ever] (have|need) ({_HELP}|anything [else|further]) [{_LATER}]"
_HELP_YOU = f"(help|assist) [you] [with] [{_LATER}]"
_NICE = "(great|good|nice|wonderful|fantastic|lovely|pleasant|safe)"

ENGLISH = Phrases(
    thanks="""([many] thanks|thank (you|u)|thx|ty|tysm|cheers) [(so|very) much|a (lot|ton|bunch|million)]
        [again|anyway] [for (everything|helping [me] [out]|checking|confirming|clarifying|explaining|trying
            |letting me know|reaching out|contacting us|that [information|suggestion]
            |[all] [of] [your|the] [quick|kind|great]
            (help|assistance|time|support|patience|understanding|information|info|clarification|explanation|answer
            |reply|response|update|suggestion|advice|words) [with (this|that)] [today|so far])]
        |[i] [really|truly] appreciate (it|that|[all] (your|the) (help|assistance|time|patience))|much appreciated""",
    goodbye=f"""good bye|goodbye|bye [for now]|good night|take care|see (you|ya) [later|soon]|talk [to you] (soon|later)
        |have a {_NICE} [and {_NICE}] (day|one|evening|night|weekend|week|trip|flight|journey|rest of your day)
        [too|as well|ahead]|safe travels|enjoy [the rest of] your (day|trip|flight|stay|weekend)|all the best""",
    done=f"""[yes|yep|yeah] ({_THAT_IS}|that (was|will be|should be|would be)|that'll be) (all|it|everything)
        [i (needed|need)] [for (now|today)]|nothing (else|more) [for (now|today)]|{_I_AM} all set [for now]""",
    user_filler=f"""ok|okay|alright|all right|oh|ah|and|no|nope|great|perfect|awesome|cool|excellent|wonderful|nice
        |brilliant|got it|understood|i (see|understand)|will do|i will|you too|same to you|all good|{_I_AM} good
        |[that|everything] (sounds|looks) (good|great|perfect)|[that] makes sense
        |(that|it|this) (helps|helped|worked) [a lot]
        |[{_THAT_IS}|that was|you've been] [very|really|so] (helpful|great|perfect)
        |i'll (think about|look into|try) (it|that)|i'll (be in touch|contact you) [soon]""",
    welcome=f"""({_YOU_ARE}|your) [very|most|so] welcome|[it was] my pleasure|no (problem|worries) [at all]
        |not a problem|don't mention it|any time|anytime|[{_I_AM}] [always|so] (glad|happy)
        (to (help|assist|hear (it|that)|be of (help|service))|i (could|was able to) (help|assist)|(it|that) helped)
        [you]""",
    offer=f"""[is there] anything else [[that] (i can {_HELP_YOU}|i can do for you [today]
            |you need [help with] [today])]
        |(can|may) i (help|assist) [you] with anything else [today]|do you {_NEED}
        |(if|should) (you {_NEED} [or {_NEED}]|(there's|there is) anything else [i can {_HELP_YOU}|you need])
        |[please|just] ((feel free|(don't|do not) hesitate) to (reach out|ask|contact us|get in touch|let (me|us) know)
            |let (me|us) know) [{_LATER}]|just ask|looking forward to (assisting|helping) you [{_LATER}]
        |{_I_AM} [always] here (to help|for you)""",
    filler="ok|okay|alright|great|perfect|of course|sure|understood|and|you too|same to you",
)

GERMAN = Phrases(
    thanks="""((vielen|herzlichen|besten) [lieben] dank|danke [schön|sehr|dir|ihnen]|dankeschön)
        [für (alles|(die|ihre|deine) [schnelle] (hilfe|antwort|auskunft|info|geduld))]""",
    goodbye="""tschüss|tschüs|ciao|auf (wiedersehen|wiederhören)|bis (bald|dann)|alles gute|gute reise
        |[ich wünsche (ihnen|dir)] [noch] [einen] schönen (tag|abend) [noch]|schönes wochenende""",
    done="das (war's|wars|(war|ist|wäre) (alles|es))",
    user_filler="ok|okay|nein|super|prima|perfekt|gut|alles klar|verstanden|und|gleichfalls|ebenso",
    welcome="""[sehr] (gern|gerne) [geschehen]|bitte (schön|sehr|gern)|bitteschön|kein problem|keine ursache
        |nichts zu danken|[es] freut mich [dass ich helfen konnte]""",
    offer="""kann ich [ihnen|dir] [sonst] noch [etwas|weiter] (helfen|behilflich sein|für (sie|dich) tun)
        |[haben sie|hast du] [sonst] noch (etwas|[weitere] fragen)|(melden sie sich|melde dich) [gern|gerne] [jederzeit]
        |bei [weiteren] fragen|(wenn|falls) (sie|du) [noch] [weitere] fragen (haben|hast)""",
    filler="ok|okay|bitte|alles klar|und|gleichfalls|ebenso",
)

FRENCH = Phrases(
    thanks="""(merci [beaucoup|bien|infiniment|à (vous|toi)]|je (vous|te) remercie)
        [(pour|de) (tout|(votre|ton|l') (aide|réponse|patience))]""",
    goodbye="au revoir|à bientôt|bon voyage|[je vous souhaite une|passez une] (bonne|excellente) (journée|soirée)",
    done="(c'est|ce sera) tout",
    user_filler="ok|d'accord|non|super|parfait|génial|très bien|entendu|et|[à] vous aussi",
    welcome="""de rien|je (vous en|t'en) prie|avec plaisir|pas de (souci|problème|quoi)|il n'y a pas de quoi
        |(ravi|ravie) d'avoir pu [vous] aider""",
    offer="""puis-je [vous aider (avec|pour)|faire] autre chose [pour vous]|[avez-vous] besoin d'autre chose|autre chose
        |n'hésitez pas [à (me|nous) (contacter|recontacter)]|si vous avez d'autres questions""",
    filler="ok|d'accord|très bien|et|[à] vous aussi",
)

SPANISH = Phrases(
    thanks="[muchas|muchísimas|mil] gracias [a (ti|usted)] [por (todo|(tu|su|la) (ayuda|respuesta|información))]",
    goodbye="adiós|adios|chao|hasta (luego|pronto)|[que (tengas|tenga)] [un] (buen|excelente) (día|dia|viaje)",
    done="eso (es|era|sería) todo|nada (más|mas)",
    user_filler="ok|vale|no|perfecto|genial|muy bien|entendido|de acuerdo|y|igualmente",
    welcome="""de nada|con [mucho] gusto|[ha sido|fue|es] un placer [ayudarte|ayudarle]|no hay (de qué|problema)
        |me alegra haber ayudado""",
    offer="""[hay|necesitas|necesita] algo más [en [lo] que (pueda|puedo) (ayudarte|ayudarle|ayudar)]
        |puedo (ayudarte|ayudarle) (en|con) algo más|si (necesitas|necesita) algo más|si (tienes|tiene) más preguntas
        |no (dudes|dude) en (preguntar|contactarnos|escribirnos)""",
    filler="ok|vale|perfecto|y|igualmente",
)

PORTUGUESE = Phrases(
    thanks="([muito] (obrigado|obrigada)|valeu) [por tudo|pela [sua] (ajuda|resposta|atenção)]",
    goodbye="tchau|adeus|até (logo|mais|breve)|boa viagem|tenha um (bom|ótimo) dia",
    done="(é|era) só isso|só isso|é tudo",
    user_filler="ok|não|perfeito|ótimo|certo|entendi|beleza|e|igualmente",
    welcome="de nada|por nada|disponha|[foi] um prazer [ajudar]|não há de quê|sem problemas|fico feliz em ajudar",
    offer="""posso ajudar (em|com) (mais alguma coisa|algo mais)|[precisa de] mais alguma coisa|estou à disposição
        |se precisar de (mais alguma coisa|algo mais)|é só (chamar|avisar)""",
    filler="ok|certo|e|igualmente",
)

ITALIAN = Phrases(
    thanks="([molte] grazie [mille|tante|a (te|lei)]|(ti|la) ringrazio) [(di|per) tutto|(per l'|dell') aiuto]",
    goodbye="arrivederci|ciao|a presto|buona (giornata|serata)|buon viaggio",
    done="è tutto|nient'altro",
    user_filler="ok|no|perfetto|ottimo|va bene|capito|e|altrettanto",
    welcome="prego|di (niente|nulla)|figurati|si figuri|non c'è di che|è stato un piacere|(felice|lieto) di aiutarti",
    offer="""posso (aiutarti|aiutarla) (con|in) [qualcos'] altro|(c'è|serve) [qualcos'] altro
        |se (hai|ha) altre domande|non (esitare|esiti) a (chiedere|contattarci)""",
    filler="ok|va bene|e|altrettanto",
)

DUTCH = Phrases(
    thanks="""([heel erg|hartelijk] (bedankt|dank [je|u] [wel])|dankjewel|dankuwel)
        [voor (alles|(de|je|uw) (hulp|informatie))]""",
    goodbye="doei|tot ziens|[nog een] (fijne|prettige) (dag|avond) [nog|verder]|goede reis",
    done="dat (was|is) (alles|het)",
    user_filler="ok|oké|nee|top|prima|perfect|duidelijk|en|insgelijks",
    welcome="graag gedaan|geen (dank|probleem)|met plezier|blij dat ik kon helpen",
    offer="""kan ik [je|u] (nog ergens [anders] mee helpen|nog iets [anders] voor (je|u) doen)|nog iets anders
        |als (je|u) nog vragen (hebt|heeft)|laat het [me] [gerust] weten""",
    filler="ok|oké|prima|en|insgelijks",
)

CHINESE = Phrases(
    thanks="[非常](谢谢|謝謝|多谢|多謝|感谢|感謝)[你|您][的(帮助|幫助)][了|啦]",
    goodbye="再见|再見|拜拜|祝(你|您)[生活|旅途]愉快",
    done="没有了|沒有了|没事了|就这些",
    user_filler="ok|好的|好|明白了|知道了",
    welcome="不[用](客气|客氣|谢|謝)|很高兴[能](帮到|帮助)(你|您)",
    offer="""[请问][还有|還有](什么|什麼|其他)(问题|問題|[可以|需要](帮助|帮|幫)[你|您][的])(吗|嗎)
        |如[果][您|你][还]有[其他|任何]问题|[请|欢迎]随时(联系我[们]|告诉我)""",
    filler="好的",
)

JAPANESE = Phrases(
    thanks="[どうも|本当に](ありがとう|有難う)[ございます|ございました]|助かりました",
    goodbye="さようなら|失礼します|(良い|よい)一日を[お過ごしください]",
    done="以上です",
    user_filler="ok|いいえ|わかりました|分かりました|了解[です|しました]|大丈夫です",
    welcome="どういたしまして|お役に立てて(何より|嬉しい|うれしい|幸い|よかった)です|とんでもないです",
    offer="""(他|ほか)に[も][何か](ご質問|お手伝いできること)(は(あります|ございます)か|が(あれば|ございましたら))
        |[いつでも][お気軽に](お問い合わせ|お知らせ|お声がけ)ください""",
    filler="こちらこそ|いえいえ",
)

LANGUAGES = (ENGLISH, GERMAN, FRENCH, SPANISH, PORTUGUESE, ITALIAN, DUTCH, CHINESE, JAPANESE)

ASKING = """yes|please|also|go ahead|proceed|confirm|cancel|change|book|send|show|tell me|help me|(i'd|i would) like
    |i (want|need)|(can|could) you|how|what|when|where|why|which"""
"""Signs that a message without a question mark wants something."""
