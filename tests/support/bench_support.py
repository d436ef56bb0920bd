"""Reads the output of `bench`."""


def rows_of(text):
    """As TheRock's script reads a log: by the first header, and only lines as wide as that."""
    lines = [line.strip() for line in text.splitlines() if "," in line]
    names = lines[0].removeprefix("[0]:").split(",")
    return [dict(zip(names, x.split(","), strict=True)) for x in lines if "transA" not in x]
