"""Reading the report's table of samples in a browser."""

ANSWERS = "#rows [data-name=Answer]"


def kind(browser, name):
    """Press a filter, and return the number on it."""
    browser.click(f'#kinds [value="{name}"]')
    return int(browser.each(f'#kinds [value="{name}"] small')[0].split()[0].replace(",", ""))


def ids(browser):
    return sorted(int(text.partition("#")[2]) for text in browser.each("#rows .place small"))


def reasons(browser):
    return [" ".join(text.split()) for text in browser.each("#rows .why", "e.textContent")]
