"""The words that extraction knows, in the languages in which models answer most. Layout decides in the others."""

import re

CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"


def _either(spaced: str, unspaced: str) -> str:
    """Whole words of scripts that have spaces, or words anywhere in those that have none."""
    return rf"(?:\b(?:{spaced})(?!\w)|{unspaced})"


def _cue(spaced: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(_either(spaced, unspaced), re.IGNORECASE)


_ANSWER = (
    "answer|ans|ответ|відповідь|respuesta|resposta|réponse|reponse|antwort|endantwort|risposta|antwoord|odpowiedź|"
    "odpověď|răspuns|válasz|svar|vastaus|απάντηση|cevap|yanıt|jawaban|đáp án|đáp số|jibu|"
    "उत्तर|উত্তর|الجواب|الإجابة|پاسخ|תשובה"
)
_UNSPACED_ANSWER = "答案|答え|答|정답|답|คำตอบ"
_ENDING = "(?:s|ы|en|et|ul|nya)?"
ANSWER_WORDS = f"{_ANSWER}|{_UNSPACED_ANSWER}".split("|")
ANSWER = rf"(?:(?<![a-zа-я])(?:{_ANSWER}){_ENDING}(?![a-zа-я])|(?<![解回问作])(?:{_UNSPACED_ANSWER}))"
# Adjectives that follow the noun.
FINAL = r"(?:finale?|correct[ae]?|correta|corretta|akhir(?:nya)?|cuối cùng|النهائية?|نهایی)"
IS = _either(
    "is|are|will be|should be|must be|es|son|est|ist|lautet|é|è|är|er|adalah|là|равен|будет", "是|为|為|は|은|는"
)

OR = _cue(
    "or|else|или|либо|або|oder|ou|o|u|ó|oppure|lub|albo|nebo|sau|vagy|eller|tai|ή|veya|ya da|atau|hoặc|hay|या|أو|یا|או",
    r"或者?是?|还是|還是|または|又は|あるいは|もしくは|또는|혹은|아니면|หรือ|\\(?:lor|vee)\b|∨",
)
DOUBT = _cue(
    r"maybe|perhaps|possibly|probably|alternative\w*|otherwise|either|guess\w*|candidate|backup|just in case|"
    r"(?:could|might|may)(?: \w+){0,2} be|can also be|also (?:possible|plausible)|possibility|failing that|then again|"
    r"(?:an)?other (?:possible )?(?:answer|option|value|solution)|if not|"
    r"if (?:that|this|it)(?:['’]s| is| was| were)? (?:wrong|incorrect|not|fails)|"
    r"возможно|может быть|наверное|иначе|вариант|vielleicht|möglicherweise|alternativ|könnte|peut-être|sinon|"
    r"pourrait|quizás?|tal vez|podría|alternativamente|talvez|poderia|forse|misschien|belki|mungkin|có thể là",
    "可能|也许|或许|也可以是|大概|否则|かもしれ|たぶん|아마",
)
RATHER = _cue(r"rather(?! than)|plutôt|vielmehr|mejor dicho|вернее|точнее", "或者说")
# The next value is the same one, in another form.
RESTATEMENT = _cue(
    r"equivalently|approximately|about|roughly|simplif\w+|simply|i\.e|decimal|rounded|numerically"
    r"|in \w+ form|as an? \w+|то есть|"
    r"примерно|bzw|es decir|o sea",
    "即|约|也就是",
)
STEP = _cue(
    r"so|thus|hence|therefore|then|but|however|wait|no|not|actually|instead|mean|sorry|oops|correct\w*|mistake|wrong|"
    r"recheck\w*|which|that|giv\w+|get|yield\w*|final\w*|total|step|since|because|consequently|"
    r"(?:add|subtract|multiply|divid|squar|doubl|halv|substitut|round|reduc)ing|"
    r"значит|итак|поэтому|следовательно|тогда|откуда|отсюда|получаем|итого|всего|нет|но|стоп|точнее|ошиб\w+|шаг|"
    r"also ist|daher|somit|folglich|deshalb|nein|aber|sondern|insgesamt|donc|alors|ainsi|non|mais|pardon|"
    r"entonces|luego|así|tanto|pero|perdón|portanto|logo|então|não|mas|quindi|dunque|dus|więc|jadi|vậy|yani|"
    rf"(?:{_ANSWER}){_ENDING}",
    r"所以|因此|于是|从而|那么|故|则|可得|得到|总共|一共|最终|答|但|不对|错|应该|应为|更正|よって|したがって|ゆえに|いや|따라서|그러므로|"
    r"\\(?:approx|implies|[Rr]ightarrow|[Ll]ongrightarrow|to|therefore|iff|equiv)\b|[≈⇒→⟹∴]|[-=]>",
)
AND = _cue("and|while|whereas|и|und|et", "[,;，；、]|和|与|及")
CONDITION = _cue("if|when|если|при|wenn|falls|si", "如果|若|当")
COUNTERPART = _cue(
    r"(?:(?:the|its|my) )?(?:min(?:imum)?|max(?:imum)?|least|greatest|(?:small|larg|low|high)e(?:r|st)|"
    r"one|(?:an)?other|(?:first|second|third|fourth) (?:answer|solution|root|value|number|option))|"
    r"наименьш\w+|наибольш\w+",
    "最[大小]",
)
FAULT = _cue(r"wrong|incorrect|mistake|oops|wait|неверно|ошиб\w+", "错|不对")
# What follows stands for the whole problem, not for its last part.
SUMMING_UP = _cue(
    r"total|sum|overall|(?:al)?together|adding|combin\w+|final answers?|summary|итого|всего|ответ",
    "综上|总共|一共|合计",
)
# An answer that is supposed or tested is not given.
ASIDE = _cue(
    r"if|unless|whether|suppose|check\w*|verif\w+|confirm\w*|wrong|incorrect|если|провер\w+", "如果|若|检验|验证"
)
RULED_OUT = _cue(r"(?<!if )not|isn['’]t|rather than|instead of|не|вместо|nicht|pas", "不是|而非")
NEGATION = _cue(r"not|no|rather|instead|wrong|не|нет|nicht|pas|não", "不|没|错")

TAKEN_BACK = _cue(
    r"no(?=[,.!:]| wait)|(?:that|this|which|it)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct))|"
    r"is (?:wrong|incorrect|not (?:right|correct|the answer))|i (?:made (?:a mistake|an error)"
    r"|was wrong|misread|miscounted)|scratch that|correction(?=:)|oops|"
    r"нет(?=[,.!])|это неверно|я ошиб\w+|nein(?=[,.!])|non(?=[,.!])|não(?=[,.!])|me equivoqué",
    "不对|我?算错了|错了|更正",
)
HESITATION = _cue(r"wait|hmm+|but|oh|actually|sorry|стоп|espera|moment", "等等|哦")
SHOULD_BE = _cue(
    r"should be|must be|it(?:['’]s| is)(?: actually| really)?|i meant?|должно быть|es ist|c['’]est|debe ser",
    "应该是|应该为|应为|应是",
)
MISGIVING = _cue(
    r"wait|actually|no|wrong|incorrect|mistaken?|or|maybe|perhaps|нет|или|неверно|ошиб\w+|возможно|nein|oder|falsch|"
    r"vielleicht|ou|faux|peut-être|quizás?|tal vez|incorrecto",
    "不对|错了|或|也许|可能|または|또는",
)
