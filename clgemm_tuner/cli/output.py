"""Where a command's words go."""

import json
from collections.abc import Mapping
from typing import Any

from rich.console import Console


def console(as_json: bool) -> Console:
    """For people. Without markup, a device's name stays text."""
    return Console(stderr=as_json, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def kernel_text(variant: str, parameters: Mapping[str, Any]) -> str:
    return " ".join([variant, *(f"{name}={value}" for name, value in parameters.items())])
