"""Reads the text of a user's kernel: its code without comments, and the files that it includes."""

import os
import re
import uuid
from pathlib import Path

import pyopencl as cl

from clgemm_tuner.model.digest import digest
from clgemm_tuner.runtime.programs import environment_options

_LITERAL_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?\*/""", re.DOTALL
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include\b[ \t]*(.*)", re.MULTILINE)
_MACRO_BODY = re.compile(r"^[ \t]*#[ \t]*define[ \t]+\w+[ \t]+(.*)", re.MULTILINE)
_FOLDER_OPTION = re.compile(r"""(?<!\S)-I\s*("[^"]*"|'[^']*'|\S+)""")
_FILE_NAME = re.compile(r'"(.+?)"|<(.+?)>')


def without_comments(source: str) -> str:
    """Remove the comments, after joining continued lines as the preprocessor does."""
    return _LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", re.sub(r"\\\r?\n", "", source))


class Includes:
    """Finds included files wherever a driver might. It follows every branch of an `#if`."""

    def __init__(self) -> None:
        named = (
            one.strip("\"'") for one in _FOLDER_OPTION.findall(" ".join(environment_options()))
        )
        self._folders = [Path(), Path(cl.__file__).parent / "cl", *map(Path, named)]
        self._unique_key = uuid.uuid4().hex

    def key(self, source: str) -> str:
        """Return text that changes whenever an included file does. It is empty if there is none.

        If a macro names a file in a way that cannot be followed, it differs in every tuning.
        """
        texts, is_complete = self._read(source)
        if not is_complete:
            return self._unique_key
        return digest(texts) if texts else ""

    def texts(self, source: str) -> list[str]:
        return self._read(source)[0]

    def _read(self, source: str) -> tuple[list[str], bool]:
        """A file that is in none of the folders is the driver's own, or is never included."""
        found: dict[Path, str] = {}
        pending, macros, is_complete = [(Path(), source)], list[str](), True
        for folder, text in pending:
            code = without_comments(text)
            macros += [body.strip().strip('"<>') for body in _MACRO_BODY.findall(code)]
            for operand in _INCLUDE.findall(code):
                literal = _FILE_NAME.match(operand)
                names = [literal[1] or literal[2]] if literal else macros
                places = [x / name for name in names for x in (folder, *self._folders)]
                paths = [path.resolve() for path in places if _is_readable(path)]
                is_complete &= bool(literal or paths)
                for path in paths:
                    if path not in found:
                        found[path] = path.read_text("utf-8", errors="surrogateescape")
                        pending.append((path.parent, found[path]))
        return list(found.values()), is_complete


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)
