"""Reads the YAML template of hipBLASLt's tuning utility, whether nested under `Bench` or flat."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from clgemm_tuner.interop.hipblaslt.yaml_nodes import YamlDocument, is_null, line_of
from clgemm_tuner.interop.shapes import (
    GEMM,
    MAX_ITERATIONS,
    MAX_ROTATING_MIB,
    ShapeCollector,
    problem_of,
)
from clgemm_tuner.interop.values import formatted_integer, parse_type, transpose_letter, yes_or_no
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, one_of
from clgemm_tuner.model.number_type import NUMBER_TYPES
from clgemm_tuner.model.workload import (
    MOST_SPLIT_K,
    WORKLOAD_STEPS,
    Shape,
    SolutionChoice,
    Timing,
    Workload,
)

_STEPS = dict(zip(("Bench", "CreateLogic"), WORKLOAD_STEPS, strict=True))
_NARROW_TYPES = [name for name, one in NUMBER_TYPES.items() if one.size < 4 and not one.part]
_SECTIONS = ("ProblemType", "TestConfig", "TuningParameters", "ProblemSizes")
# What follows the colon distinguishes a key from a table's title, such as `Bench: March`.
_KEY = re.compile(
    rf"""^[ \t{{"']{{0,40}}({"|".join([*_STEPS, *_SECTIONS])})["' ]*:[ \t]*([#{{\[]|null|~|$)""",
    re.IGNORECASE | re.MULTILINE,
)
_SETTINGS = {
    "ProblemType": (
        Flag("ComputeDataType", "float", parse_type, ""),
        Flag("ComputeInputDataType", None, parse_type, ""),
        *(Flag(f"DataType{x}", None, parse_type, "") for x in "AB"),
        *(Flag(f"DataType{x}", "float", parse_type, "") for x in "CD"),
        *(Flag(f"Transpose{x}", "N", transpose_letter, "") for x in "AB"),
        Flag("UseBias", False, yes_or_no, ""),
    ),
    "TestConfig": (
        Flag("ColdIter", 20, formatted_integer(0, MAX_ITERATIONS), ""),
        Flag("Iter", 100, formatted_integer(1, MAX_ITERATIONS), ""),
        Flag("AlgoMethod", "all", one_of("all", "heuristic", "index"), ""),
        Flag("RequestedSolutions", 2, lambda x: -1 if x == "-1" else formatted_integer(1)(x), ""),
        Flag("SolutionIndex", None, lambda x: None if x == "None" else formatted_integer(0)(x), ""),
        Flag("ApiMethod", "cpp", one_of("c", "mix", "cpp"), ""),  # accepted, with no effect
        Flag("RotatingBuffer", 512, formatted_integer(0, MAX_ROTATING_MIB), ""),
    ),
}
_SPLIT = Flag("SplitK", 0, formatted_integer(0, MOST_SPLIT_K), "")
_SIZE_NAMES = {3: ("m", "n", "k"), 4: ("m", "n", "batch", "k")}


def has_keys(text: str) -> bool:
    """Return whether the text has one of a template's top-level keys."""
    return bool(_KEY.search(text))


def read(text: str, path: Path) -> Workload:
    document = YamlDocument(text, path)
    top = document.members(document.root, "a template", [*_STEPS, *_SECTIONS])
    steps = tuple(step for key, step in _STEPS.items() if key in top)
    if not steps:
        raise UsageError(f"{path} asks for no step; add a line `Bench:`, `CreateLogic:` or both")
    document.members(top.get("CreateLogic"), "CreateLogic", ())
    nested = document.members(top.get("Bench"), "Bench", _SECTIONS)
    if key := min(nested.keys() & top.keys(), default=None):
        raise document.error(top[key], f"{key} is also given under Bench; remove one")
    sections = top | nested

    values: dict[str, Any] = {}
    for name, flags in _SETTINGS.items():
        members = document.members(sections.get(name), name, [flag.name for flag in flags])
        values |= {flag.name: document.value(members.get(flag.name), flag) for flag in flags}
    timing = Timing(values["ColdIter"], values["Iter"], values["RotatingBuffer"])
    selection = _selection(document, sections, values)
    options, objections = _options(values)

    collector = ShapeCollector(path, adds_counts=False)
    for line, sizes in _sizes(document, sections.get("ProblemSizes")):
        with collector.line(line):
            problem = problem_of(GEMM, sizes | options, objections)
            spelling: dict[str, Any] = {"line": line, "is_written_with_batch": "batch" in sizes}
            collector.add(Shape(problem, timing=timing, selection=selection, **spelling))
    return collector.workload(steps)


def _selection(
    document: YamlDocument, sections: Mapping[str, Any], values: Mapping[str, Any]
) -> SolutionChoice:
    parameters = document.members(sections.get("TuningParameters"), "TuningParameters", ["SplitK"])
    node = parameters.get("SplitK")
    nodes = [node] if isinstance(node, yaml.ScalarNode) else document.items(node, "SplitK")
    splits = tuple(dict.fromkeys(document.value(one, _SPLIT) for one in nodes)) or (0,)
    if values["AlgoMethod"] == "heuristic" and values["RequestedSolutions"] > 0:
        return SolutionChoice("heuristic", count=values["RequestedSolutions"], splits=splits)
    if values["AlgoMethod"] != "index":
        return SolutionChoice(splits=splits)
    if values["SolutionIndex"] is None:
        raise document.error(
            sections["TestConfig"], "AlgoMethod index has no SolutionIndex; add it"
        )
    return SolutionChoice("index", index=values["SolutionIndex"], splits=splits)


def _options(values: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the problem's flags other than its sizes, and any reasons it cannot be run."""
    multiplied, accumulated = values["ComputeInputDataType"], values["ComputeDataType"]
    if (multiplied, accumulated) == ("tf32", "float"):
        multiplied, accumulated = "float", "tf32"
    options = {f"{x.lower()}_type": values[f"DataType{x}"] or multiplied or "float" for x in "ABCD"}
    options |= {"trans_a": values["TransposeA"], "trans_b": values["TransposeB"]}
    options |= {"compute_type": accumulated, "bias": values["UseBias"]}
    stored = options["a_type"]
    is_widened = multiplied == "float" and stored in _NARROW_TYPES
    if multiplied in (None, stored) or is_widened:
        return options, []
    return options, [
        f"converting {stored} to ComputeInputDataType {multiplied} is not supported; "
        "give DataTypeA and DataTypeB that type"
    ]


def _sizes(document: YamlDocument, node: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    for entry in document.items(node, "ProblemSizes"):
        if is_null(entry):
            continue
        numbers = entry.value if isinstance(entry, yaml.SequenceNode) else ()
        if len(numbers) not in _SIZE_NAMES or any(map(is_null, numbers)):
            raise document.error(
                entry, "this is not a size; give `- [M, N, K]` or `- [M, N, batch, K]`"
            )
        flags = (Flag(name, None, formatted_integer(0), "") for name in _SIZE_NAMES[len(numbers)])
        pairs = zip(flags, numbers, strict=True)
        yield line_of(entry), {flag.name: document.value(number, flag) for flag, number in pairs}
