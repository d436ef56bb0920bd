"""Makes any text safe to print."""


def printable(text: str) -> str:
    """A file's text must not steer a terminal, nor pass for a line of its own."""
    return "".join(x if x.isprintable() else repr(x)[1:-1] for x in text)
