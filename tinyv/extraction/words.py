"""The words that extraction knows, in the languages in which models answer most. Layout decides in the others."""

import re

CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"


def _cue(spaced: str, unspaced: str) -> re.Pattern[str]:
    """Whole words of scripts that have spaces, or words anywhere in those that have none."""
    return re.compile(rf"(?:\b(?:{spaced})(?!\w)|{unspaced})", re.IGNORECASE)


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
IS = _cue(
    "is|are|(?:will|should|must) be|es|son|est|ist|lautet|é|è|är|er|adalah|là|равен|будет", "[是为為は은는]"
).pattern

OR = _cue(
    "or|else|или|либо|або|oder|ou|o|u|ó|oppure|lub|albo|nebo|sau|vagy|eller|tai|ή|veya|ya da|atau|hoặc|hay|या|أو|یا|או",
    r"或者?是?|还是|還是|または|又は|あるいは|もしくは|또는|혹은|아니면|หรือ|\\(?:lor|vee)\b|∨",
)
DOUBT = _cue(
    r"maybe|perhaps|possibly|probably|alternative\w*|otherwise|guess\w*|candidate|backup|just in case|"
    r"(?:could|might|may)(?: \w+){0,2} be|can also be|also (?:possible|plausible)|possibility|failing that|then again|"
    r"(?:an)?other (?:possible )?(?:answer|option|value|solution)|if not|"
    r"if (?:that|this|it)(?:['’]s| is| was| were)? (?:wrong|incorrect|not|fails)|"
    r"возможно|может быть|наверное|иначе|вариант|vielleicht|möglicherweise|alternativ|könnte|peut-être|sinon|"
    r"pourrait|quizás?|tal vez|podría|alternativamente|talvez|poderia|forse|misschien|belki|mungkin|có thể là",
    "可能|也许|或许|也可以是|大概|否则|かもしれ|たぶん|아마",
)
# The next value is the same one, in another form.
RESTATEMENT = _cue(
    r"equivalently|approximately|about|roughly|simplif\w+|simply|i\.e|decimal|rounded|numerically"
    r"|in \w+ form|as an? \w+|то есть|"
    r"примерно|bzw|es decir|o sea",
    "即|约|也就是",
)
THEREFORE = _cue(
    r"so|thus|hence|therefore|consequently|finally|in (?:conclusion|summary|total|all)|altogether|"
    r"(?:this|that) means(?: that)?|значит|итак|поэтому|следовательно|таким образом|итого|also ist|daher|somit|"
    r"folglich|deshalb|insgesamt|donc|ainsi|entonces|luego|así|por (?:lo )?tanto|portanto|logo|então|quindi|dunque|dus",
    r"所以|因此|于是|从而|综上(?:所述)?|故|よって|したがって|ゆえに|따라서|그러므로|\\therefore\b|∴",
)
STEP = _cue(
    r"then|but|however|wait|no|not|actually|instead|mean|sorry|correct\w*|mistake|wrong|recheck\w*|which|that|giv\w+|"
    r"get|yield\w*|final|total|step|since|because|(?:add|subtract|multiply|divid|squar|doubl|halv|substitut|round|reduc)ing|"
    r"тогда|откуда|отсюда|получаем|всего|нет|но|стоп|ошиб\w+|шаг|nein|aber|sondern|alors|non|mais|pardon|pero|perdón|"
    rf"não|mas|więc|jadi|vậy|yani|(?:{_ANSWER}){_ENDING}",
    rf"那么|则|可得|得到|总共|一共|最终|答|但|错|应该|应为|いや|{THEREFORE.pattern}|"
    r"\\(?:approx|implies|[Rr]ightarrow|[Ll]ongrightarrow|to|iff|equiv)\b|[≈⇒→⟹]|[-=]>",
)
AND = _cue("and|while|whereas|и|und|et", "[,;，；、]|和|与|及")
COUNTERPART = _cue(
    r"(?:(?:the|its|my) )?(?:min(?:imum)?|max(?:imum)?|least|greatest|(?:small|larg|low|high)e(?:r|st)|"
    r"one|(?:an)?other|(?:first|second|third|fourth) (?:answer|solution|root|value|number|option))|"
    r"наименьш\w+|наибольш\w+",
    "最[大小]",
)
# An answer that is supposed or tested is not given.
ASIDE = _cue(
    r"if|when|unless|whether|suppose|assum\w+|check\w*|verif\w+|confirm\w*|wrong|incorrect|если|при|провер\w+|wenn|si",
    "如果|若|当|检验|验证",
)
RULED_OUT = _cue(r"(?<!if )not|isn['’]t|rather than|instead of|не|вместо|nicht|pas", r"不是|而非|≠|\\neq?\b")
TAKEN_BACK = _cue(
    r"no(?=[,.!:]| wait)|(?:that|this|which|it)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct))|"
    r"(?:is |(?<=\())(?:wrong|incorrect|not (?:right|correct|the answer))|i (?:made (?:a mistake|an error)|was wrong|"
    r"misread|miscounted)|scratch that|correction(?=:)|oops|(?<=or )rather|plutôt|vielmehr|mejor dicho|вернее|точнее|"
    r"(?:нет|nein|non|não)(?=[,.!])|это неверно|я ошиб\w+|me equivoqué",
    "不对|我?算错了|错了|更正|或者说",
)
GIVING_UP = _cue(
    r"(?:do not|don['’]t) know|not sure|unsure|no idea|give up|(?:can ?not|can['’]t|unable to)(?: be)? "
    r"(?:say|tell|help|answer\w*|solve\w*|determine\w*)|не знаю|no sé|sais pas|weiß (?:es )?nicht",
    "不知道|无法",
)
# A sentence with one of these speaks of the work, and not of its result.
PLAN = _cue(r"let|we|i|here|solv\w+|steps?|problem|question|task|follow\w*|задач\w+", "题")
HESITATION = _cue(r"wait|hmm+|actually|sorry|стоп|espera|moment(?=[,.!])", "等等|哦")
