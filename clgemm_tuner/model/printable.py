"""Makes any text safe to print."""


def printable(text: str) -> str:
    """Escape control characters, so that a file's text cannot control a terminal or add lines."""
    return "".join(x if x.isprintable() else repr(x)[1:-1] for x in text)
