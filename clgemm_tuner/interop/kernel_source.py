"""Reads the source of a user's kernel, and the files that it includes."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from clgemm_tuner.interop.files import read_text
from clgemm_tuner.model.errors import UsageError

SourcePart = str | os.PathLike[str]
_LITERAL_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?\*/""", re.DOTALL
)
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include\b[ \t]*(.*)", re.MULTILINE)
_MACRO_BODY = re.compile(r"^[ \t]*#[ \t]*define[ \t]+\w+[ \t]+(.*)", re.MULTILINE)
_FOLDER_OPTION = re.compile(r"""(?<!\S)-I\s*("[^"]*"|'[^']*'|\S+)""")
_MACRO_OPTION = re.compile(r"(?<!\S)-D\s*\w+=(\S+)")
_FILE_NAME = re.compile(r'"(.+?)"|<(.+?)>')
_PATH = re.compile(r"[^\n{};#]*\.\w+")  # no source of a kernel looks like this
# Plain C is not run through Mako, which would take its `%` and `##` at the start of a line.
_MAKO_SYNTAX = re.compile(r"\$\{|<%|^[ \t]*%[ \t]*end(for|if|while)\b", re.MULTILINE)


@dataclass(frozen=True)
class KernelSource:
    text: str
    folders: tuple[Path, ...] = ()  # of its files, beside which included files are found
    is_template: bool = False  # a template runs Python, so a stranger's source must not be one

    @classmethod
    def of(cls, given: Any) -> Self:
        """Return the source for text, a path, or a list of those, which are joined."""
        if isinstance(given, cls):
            return given
        texts, folders = [], []
        for part in given if isinstance(given, list | tuple) and given else [given]:
            if isinstance(part, os.PathLike) or (isinstance(part, str) and _PATH.fullmatch(part)):
                texts.append(read_text(path := Path(part).expanduser()))
                folders.append(path.resolve().parent)
            elif isinstance(part, str):
                texts.append(part)
            else:
                raise UsageError(
                    f"the source is a {type(part).__name__}; give the kernel's text or its path"
                )
        text = "\n".join(texts)
        return cls(text, tuple(dict.fromkeys(folders)), bool(_MAKO_SYNTAX.search(text)))

    def options(self, given: Any) -> tuple[str, ...]:
        """Return a user's build options, with -I for its folder if a macro names an include."""
        options = [given] if isinstance(given, str) else given or ()
        if not (
            isinstance(options, Sequence) and all(isinstance(x, str | os.PathLike) for x in options)
        ):
            raise UsageError(
                f"the build options are {given!r}; give a list such as ['-cl-mad-enable']"
            )
        is_by_macro = not all(map(_FILE_NAME.match, _INCLUDE.findall(self.text)))
        folders = [x for x in self.folders if is_by_macro and not re.search(r"\s", str(x))]
        return *filter(None, map(os.fspath, options)), *(f"-I{folder}" for folder in folders)

    def with_full_paths(self, text: str) -> str:
        """Return `text` with the full path in each `#include` of a file beside the source.

        An option -I would do the same, but PoCL cannot take one with a space in it.
        """

        def full(line: re.Match[str]) -> str:
            literal = _FILE_NAME.match(line[1])
            places = [x / (literal[1] or literal[2]) for x in self.folders] if literal else []
            path = next(filter(_is_readable, places), None)
            rest = line[1][literal.end() :] if literal else ""
            return f'#include "{path.as_posix()}"{rest}' if path else line[0]

        return _INCLUDE.sub(full, text)


class Included(NamedTuple):
    texts: list[str]
    is_complete: bool  # False if a macro names a file in a way that cannot be followed


def source_digest(
    source: SourcePart | Sequence[SourcePart] | KernelSource,
    build_options: str | Sequence[str] = (),
) -> str:
    """Return the digest that an entry records, to compare with an answer's `source_digest`.

    It is the SHA-256 of the source's text, followed by that of each file that it includes. The
    `build_options` only say where those files are.
    """
    whole = KernelSource.of(source)
    included = included_files(whole.with_full_paths(whole.text), whole.options(build_options))
    texts = whole.text, *included.texts
    return hashlib.sha256("".join(texts).encode(errors="surrogateescape")).hexdigest()


def without_comments(source: str) -> str:
    """Remove the comments, after joining continued lines as the preprocessor does."""
    return _LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", re.sub(r"\\\r?\n", "", source))


def included_files(source: str, options: Sequence[str]) -> Included:
    """Find included files wherever a driver might, through every branch of an `#if`.

    A file that is in none of the folders is the driver's own, or is never included.
    """
    line = " ".join(options)
    folders = [Path(), *(Path(one.strip("\"'")) for one in _FOLDER_OPTION.findall(line))]
    macros = [body.strip("\\'\"<>") for body in _MACRO_OPTION.findall(line)]
    found, pending, is_complete = dict[Path, str](), [(Path(), source)], True
    for folder, text in pending:
        code = without_comments(text)
        macros += [body.strip().strip('"<>') for body in _MACRO_BODY.findall(code)]
        for operand in _INCLUDE.findall(code):
            literal = _FILE_NAME.match(operand)
            names = [literal[1] or literal[2]] if literal else macros
            places = [x / name for name in names for x in (folder, *folders)]
            paths = [path.resolve() for path in places if _is_readable(path)]
            is_complete &= bool(literal or paths)
            for path in paths:
                if path not in found:
                    found[path] = path.read_text("utf-8", errors="surrogateescape")
                    pending.append((path.parent, found[path]))
    return Included(list(found.values()), is_complete)


def _is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)
