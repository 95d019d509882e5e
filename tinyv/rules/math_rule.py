from tinyv.rules import plain_math_verify


def compare(reference: str, answer: str, hints: object) -> bool:
    return plain_math_verify.compare(reference, answer)
