"""A rule whose outcomes do not move when the default rule learns more."""


def compare(reference, answer):
    if reference == answer:
        return "equal"
    return "different" if reference.isdigit() and answer.isdigit() else "undecided"
