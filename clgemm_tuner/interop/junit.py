"""Formats test results as JUnit XML, in the form that Jenkins and GitLab read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from clgemm_tuner.model.printable import printable


@dataclass(frozen=True)
class Test:
    """The result of one test case."""

    group: str
    name: str
    verdict: str = ""  # "failure" or "skipped"; empty if it passed
    message: str = ""
    details: str = ""


def render(suite: str, properties: Mapping[str, str], tests: Sequence[Test], seconds: float) -> str:
    totals = {
        "tests": str(len(tests)),
        "failures": str(sum(one.verdict == "failure" for one in tests)),
        "errors": "0",
        "time": f"{seconds:.3f}",
    }
    skipped = str(sum(one.verdict == "skipped" for one in tests))
    root = ElementTree.Element("testsuites", totals)
    parent = _child(root, "testsuite", name=suite, skipped=skipped, **totals)
    listed = _child(parent, "properties")
    for name, value in properties.items():
        _child(listed, "property", name=name, value=value)
    for test in tests:
        case = _child(parent, "testcase", classname=test.group, name=test.name)
        if test.verdict:
            details = "\n".join(map(printable, test.details.splitlines()))
            _child(case, test.verdict, message=test.message).text = details
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _child(parent: ElementTree.Element, tag: str, /, **attributes: str) -> ElementTree.Element:
    """Add an element, with control characters replaced, since XML cannot hold even escaped ones."""
    return ElementTree.SubElement(parent, tag, {x: printable(y) for x, y in attributes.items()})
