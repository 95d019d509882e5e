"""What a spreadsheet makes of an answer: 1/2 becomes 2-Jan, 3:4 becomes 3:04:00 AM and -x+1 becomes #NAME?."""

import re

_MONTH = (
    r"(?:jan(?:uary|v)?|feb(?:ruary)?|mar(?:ch|s)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|"
    r"oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|févr|avr|mai|juin|juil|août|déc|mrz|mär|okt|dez|ene|abr|ago|dic)"
)
_ISO_DATE = r"(?:19|20)\d\d-\d\d-\d\d"
_DATE = re.compile(
    rf"\d\d?(?:[-/]|\. ?){_MONTH}\.?(?:[-/]\d{{2,4}})?|{_MONTH}[-/.]\d{{1,4}}|\d\d?月\d\d?日|"
    rf"(?:[0-3]?\d([/.-])[0-3]?\d\1(?:19|20)\d\d|20\d\d/\d\d?/\d\d?)(?: (?:0?0|12):00(?::00)?(?: AM)?)?|"
    rf"{_ISO_DATE}[ T]00:00:00\S*",
    re.IGNORECASE,
)
_DATE_IN_CSV = re.compile(rf"{_ISO_DATE}|(?:[12]?\d|0\d|3[01])/[0-3]?\d/\d\d")
_ASKS_FOR_A_DATE = re.compile(
    r"\b(?:dates?|calendar|birthday|deadline|(?:what|which) (?:day|month)|when (?:is|was|will|did|does)|yyyy|"
    r"january|february|march|april|june|july|august|september|october|november|december)\b|\bmay \d|[月日号]",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d+:\d\d:00(?:\.0+)?|\d\d?:(?:\d\d:\d\d|0\d)\s?[AP]M", re.IGNORECASE)
# No one writes a ratio with a leading zero.
_TIME_IN_CSV = re.compile(r"0\d(?::\d\d){1,2}|\d+(?::\d\d)?:0\d(?::\d\d)?")
_ASKS_FOR_A_RATIO = re.compile(r"\b(?:ratio|odds)\b|之比|比例|比值", re.IGNORECASE)
_ASKS_FOR_A_TIME = re.compile(
    r"\b(?:time|clock|watch|when|how long|hours?|minutes?|seconds|noon|midnight|[ap]\.m|hh)\b|\d ?[ap]m\b|"
    r"\d:\d\d\b|[时点钟]",
    re.IGNORECASE,
)
# Excel saves a whole number of 12 digits or more with only the first six.
_ROUNDED_IN_CSV = re.compile(r"-?\d[.,]\d{5}E\+(?:1[1-9]|[2-9]\d)")
_FAILED_FORMULA = re.compile(r"#(?:NAME\?|VALUE!|DIV/0!|REF!|NUM!|ERROR!)|#{5,}|Err:5\d\d")


def spreadsheet_damage(reference: str, question: str, *, in_csv: bool = False) -> str | None:
    """The cause and the remedy in words, if a spreadsheet has changed this reference."""
    text = reference.strip()
    if _FAILED_FORMULA.fullmatch(text):
        cause = "is a spreadsheet's error, as for an answer that it took for a formula"
    elif (_DATE.fullmatch(text) or (in_csv and _DATE_IN_CSV.fullmatch(text))) and not _ASKS_FOR_A_DATE.search(question):
        cause = "looks like a date that a spreadsheet made of a fraction, and the question asks for no date"
    elif (_TIME.fullmatch(text) or (in_csv and _TIME_IN_CSV.fullmatch(text))) and (
        _ASKS_FOR_A_RATIO.search(question) or not _ASKS_FOR_A_TIME.search(question)
    ):
        cause = "looks like a time that a spreadsheet made of a ratio, and the question asks for no time"
    elif in_csv and _ROUNDED_IN_CSV.fullmatch(text):
        cause = "looks like a long number that a spreadsheet has rounded"
    else:
        return None
    return (
        f"the reference {text!r} {cause}. Format the column as text and enter it again, "
        f"or write \\text{{{text}}} if it is meant."
    )
