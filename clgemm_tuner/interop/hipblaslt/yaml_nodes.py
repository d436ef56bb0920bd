"""Reads YAML as nodes, which keep their line numbers.

No Python object is constructed and no alias is expanded, so an untrusted file is safe to read.
"""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag

MAX_DEPTH = 16
MAX_NODES = 200_000
_TAB = re.compile(r"[ -]*\t")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def line_of(marked: Any) -> int:
    return int(marked.start_mark.line) + 1


def is_null(node: Any) -> bool:
    return node is None or (isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null"))


class YamlDocument:
    """A parsed YAML file, whose methods raise errors that name the line."""

    def __init__(self, text: str, path: Path) -> None:
        self._path = path
        try:
            self._require_bounded(text)
            self.root = yaml.compose(text, _LOADER)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
            cause = getattr(error, "problem", None) or getattr(error, "reason", "")
            message = f"this is not YAML ({cause}); check its brackets, quotes and indentation"
            if _TAB.match("".join(text.split("\n", line + 1)[line : line + 1])):
                message = "this is not YAML, because a tab indents it; replace each tab with spaces"
            raise UsageError(f"{path}, line {line + 1}: {message}") from None

    def _require_bounded(self, text: str) -> None:
        """Refuse a document that is too deep or too large, before the recursive C code sees it."""
        depth = 0
        for count, event in enumerate(yaml.parse(text, _LOADER)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise self.error(event, f"this is nested over {MAX_DEPTH} deep; check its brackets")
            if count > MAX_NODES:
                raise self.error(
                    event, f"this is over the limit of {MAX_NODES:,} values; split the file"
                )

    def error(self, marked: Any, message: object) -> UsageError:
        return UsageError(f"{self._path}, line {line_of(marked)}: {message}")

    def members(self, node: Any, name: str, known: Sequence[str]) -> dict[str, Any]:
        """Return a mapping's value nodes by key. Keys may be in any case, and a null is empty."""
        if is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{name} is not a mapping; give lines such as `Key: value`")
        spellings, members = {_folded(key): key for key in known}, {}
        for key_node, value in node.value:
            written = self.text(key_node, "a key").strip()
            if (key := spellings.get(_folded(written))) is None:
                near = difflib.get_close_matches(_folded(written), spellings, n=1, cutoff=0.8)
                advice = f"its keys are {', '.join(known)}" if known else "leave it empty"
                advice = f"write {spellings[near[0]]}" if near else advice
                raise self.error(key_node, f"{name} has no key {written!r}; {advice}")
            if key in members:
                raise self.error(key_node, f"{key} is given twice; remove one")
            members[key] = value
        return members

    def items(self, node: Any, name: str) -> Iterator[Any]:
        if not is_null(node):
            if not isinstance(node, yaml.SequenceNode):
                raise self.error(node, f"{name} is not a list; put it in square brackets")
            yield from node.value

    def text(self, node: Any, name: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(node, f"{name} is not a single value; give one")
        return str(node.value)

    def value(self, node: Any, flag: Flag) -> Any:
        text = None if is_null(node) else self.text(node, flag.name).strip()
        try:
            return flag.read(text)
        except UsageError as error:
            raise self.error(node, error) from None


def _folded(key: str) -> str:
    return "".join(filter(str.isalnum, key.casefold()))
