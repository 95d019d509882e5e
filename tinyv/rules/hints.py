def read_hints(question: str) -> tuple[()]:
    return ()
