def compare(reference: str, answer: str) -> bool:
    return False
