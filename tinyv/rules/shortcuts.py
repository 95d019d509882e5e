from tinyv.rules.cases import Outcome


def settle(reference: str, answer: str, hints: object) -> Outcome | None:
    if reference.strip() == answer:
        return "equal"
    if reference.isdecimal() and answer.isdecimal():
        return "equal" if int(reference) == int(answer) else "different"
    return None
