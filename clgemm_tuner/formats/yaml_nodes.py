"""Reads YAML as nodes, which keep their lines. No object is built, and no alias is expanded."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag

MOST_DEPTH = 16
MOST_NODES = 200_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def line_of(marked: Any) -> int:
    return int(marked.start_mark.line) + 1


def is_null(node: Any) -> bool:
    return node is None or (isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null"))


class Document:
    def __init__(self, text: str, path: Path) -> None:
        self._path = path
        try:
            self._require_bounded(text)
            self.root = yaml.compose(text, _LOADER)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
            cause = getattr(error, "problem", None) or getattr(error, "reason", "")
            raise UsageError(
                f"{path}, line {line + 1}: this is not YAML ({cause}); "
                "check its brackets, and indent with spaces"
            ) from None

    def _require_bounded(self, text: str) -> None:
        """Composing recurses, in C, so the events are looked at first."""
        depth = 0
        for count, event in enumerate(yaml.parse(text, _LOADER)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_DEPTH:
                raise self.error(
                    event, f"this is nested over {MOST_DEPTH} deep; check its brackets"
                )
            if count > MOST_NODES:
                raise self.error(
                    event, f"this is over the limit of {MOST_NODES:,} values; split it"
                )

    def error(self, marked: Any, fault: object) -> UsageError:
        return UsageError(f"{self._path}, line {line_of(marked)}: {fault}")

    def members(self, node: Any, name: str, known: Sequence[str]) -> dict[str, Any]:
        """The nodes under a mapping's keys, which may be in any case. A null has none."""
        if is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{name} holds no keys; give lines such as `Key: value`")
        spellings, members = {_folded(key): key for key in known}, {}
        for key_node, value in node.value:
            written = self.text(key_node, "a key").strip()
            if (key := spellings.get(_folded(written))) is None:
                near = difflib.get_close_matches(_folded(written), spellings, n=1, cutoff=0.8)
                mend = f"its keys are {', '.join(known)}" if known else "leave it empty"
                mend = f"write {spellings[near[0]]}" if near else mend
                raise self.error(key_node, f"{name} has no key {written!r}; {mend}")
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
