"""Writes the output folder of hipBLASLt's tuning utility: bench results, and tables of winners."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from clgemm_tuner.interop.files import read_text, replace_text
from clgemm_tuner.interop.hipblaslt.bench_log import Winner, read_winner
from clgemm_tuner.interop.shapes import GEMM
from clgemm_tuner.interop.values import LETTERS
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.file_names import readable_name

FORMAT_VERSION = 1
BENCH_FOLDER, LOGIC_FOLDER = "0_Bench", "1_LogicYaml"
_SIZES = ("m", "n", "batch", "k")  # in the template's order


def result_names(shapes: Iterable[Shape]) -> dict[Problem, str]:
    """Return a file name for each GEMM. It includes the epilogue only if that makes it unique."""
    stems = {shape.problem: _stem(shape) for shape in shapes if shape.problem.routine == GEMM}
    uses = Counter(stems.values())
    return {
        problem: f"{stem}{_epilogue(problem) if uses[stem] > 1 else ''}.txt"
        for problem, stem in stems.items()
    }


def write_result(output: Path, name: str, text: str) -> Path:
    """Write one result. `name` comes from `result_names`, and `text` must include kernel info."""
    replace_text(path := output / BENCH_FOLDER / name, text)
    return path


def create_logic(output: Path) -> list[Path]:
    """Write a table of winners for each device and type of problem, and return their paths."""
    tables: dict[str, dict[Problem, Winner]] = defaultdict(dict)
    # If two runs named the same size differently, the faster result comes last and is kept.
    for winner in sorted(_winners(output / BENCH_FOLDER), key=lambda one: -one.us):
        device = f"{readable_name(Device(winner.device_name))}-{digest(winner.device_name)[:8]}"
        name = f"{device}_{_kind(winner.problem)}{_epilogue(winner.problem)}.yaml"
        tables[name][winner.problem] = winner
    for name, winners in tables.items():
        text = yaml.safe_dump(_table(winners), sort_keys=False, default_flow_style=None, width=200)
        replace_text(output / LOGIC_FOLDER / name, text)
    return [output / LOGIC_FOLDER / name for name in sorted(tables)]


def _winners(folder: Path) -> list[Winner]:
    paths = sorted(folder.glob("result_*.txt"))
    if not paths:
        raise UsageError(
            f"there are no results in {folder}; run the Bench step with this output first"
        )
    winners = []
    for path in paths:
        text = read_text(path)
        try:
            winners.append(read_winner(text))
        except ValueError as error:
            raise UsageError(
                f"{path} is damaged ({error}); remove it, or run the Bench step again"
            ) from None
    if not any(winners):
        raise UsageError(f"no solution in {folder} has passed; run the Bench step again")
    return [winner for winner in winners if winner]


def _table(winners: Mapping[Problem, Winner]) -> dict[str, Any]:
    first = next(iter(winners.values()))
    options = {x: y for x, y in first.problem.options.items() if x != "precision"}
    entries: list[dict[str, Any]] = [
        {
            "sizes": {size: problem.sizes[size] for size in _SIZES},
            "variant": winner.candidate.variant,
            "parameters": winner.candidate.parameters,
            "us": winner.us,
            "gflops": winner.gflops,
        }
        for problem, winner in winners.items()
    ]
    return {
        "format_version": FORMAT_VERSION,
        "device": first.device_name,
        "routine": GEMM,
        "problem_type": element_from(first.problem.options).names | options,
        "winners": sorted(entries, key=lambda entry: list(entry["sizes"].values())),
    }


def _stem(shape: Shape) -> str:
    sizes = shape.problem.sizes
    names = _SIZES if shape.is_written_with_batch or sizes["batch"] > 1 else "mnk"
    return f"result_{_kind(shape.problem)}_{'x'.join(str(sizes[name]) for name in names)}"


def _kind(problem: Problem) -> str:
    element = element_from(problem.options)
    types = (*dict.fromkeys(element.inputs), element.c_type, element.compute_type)
    letters = "".join(LETTERS[name] for name in types)
    return f"{problem.options['trans_a']}{problem.options['trans_b']}_{letters}"


def _epilogue(problem: Problem) -> str:
    bias, activation = (str(problem.options.get(name, "")) for name in ("bias", "activation"))
    kinds = {x: str(problem.options.get(f"scale_{x.lower()}", "")) for x in "AB"}
    scales = "".join(f"_{kind.title()}{x}" for x, kind in kinds.items() if kind)
    return scales + (bias and f"_Bias{LETTERS[bias]}") + (activation and f"_{activation.title()}")
