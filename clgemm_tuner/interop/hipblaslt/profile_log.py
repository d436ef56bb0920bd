"""Reads the entries of hipBLASLt's and rocBLAS's profile logs.

An entry is a YAML mapping whose keys are the flags of the library's bench program, and
`call_count`. The libraries write one entry to a line, often among a program's other output.
"""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from clgemm_tuner.interop.hipblaslt import bench_flags, rocblas_command
from clgemm_tuner.interop.hipblaslt.bench_command import logged_shape
from clgemm_tuner.interop.hipblaslt.yaml_nodes import YamlDocument, is_null, line_of
from clgemm_tuner.interop.shapes import MAX_COUNT, Note, ShapeCollector
from clgemm_tuner.interop.values import formatted_integer
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag
from clgemm_tuner.model.workload import Shape, Workload

FUNCTION_KEY = re.compile(r"""function(?:(?<=rocblas_function)["']?\s*:|["']?\s*:\s*["']?matmul)""")
# YAML's parser cannot be used, since PyTorch writes a complex scalar as `(1.0, 0.0)`, unquoted.
_PAIR = re.compile(r"""\s*["']?(\w+)["']?\s*:\s*("[^"]*"|\([^)]*\)|\[[^]]*\]|[^,]*)\s*(?:,|$)""")
_COUNT = Flag("call_count", 1, formatted_integer(1, MAX_COUNT), "")
_TYPE_LETTERS = ("h", "s", "d", "c", "z")
_TYPE_PREFIXES = {"bf": "bf16_r", "sc": "c", "cs": "c", "dz": "z", "zd": "z"}
_TYPE_PREFIXES |= {"hsh": "h", "hss": "h", "tst": "bf16_r", "tss": "bf16_r"}
_OTHER_KEYS = {"activation": "activation_type", "batch": "batch_count"}
# These name the solution, or say how the library's own tests run.
_KEYS_WITHOUT_EFFECT = (
    *("atomics_mode", "call_count", "category", "gpu_arch", "kernel_name", "name", "norm_check"),
    *("pointer_mode", "print_solution_found", "requested_solution_num", "solution_name"),
    *("timing", "unit_check", "use_ext", "use_ext_setproblem", "user_allocated_workspace"),
)


def _folded(key: str) -> str:
    return key.replace("_", "").casefold()


_HIPBLASLT_KEYS, _ROCBLAS_KEYS = (
    {_folded(name): name for name in names}
    | _OTHER_KEYS
    | dict.fromkeys(map(_folded, _KEYS_WITHOUT_EFFECT), "")
    for names in (bench_flags.NAMES, rocblas_command.NAMES)
)


def is_document(text: str) -> bool:
    """Return whether the entries are laid out as general YAML, and not one to a line."""
    if not (key := FUNCTION_KEY.search(text)):
        return False
    line = text[text.rfind("\n", 0, key.start()) + 1 :].partition("\n")[0]
    if line.lstrip().startswith("#"):
        return False
    return not line.count("{") == line.count("}") == 1


def read_document(text: str, path: Path) -> Workload:
    document, collector = YamlDocument(text, path), ShapeCollector(path)
    for node in document.items(document.root, "a profile log"):
        if not isinstance(node, yaml.MappingNode):
            raise document.error(node, "this is not an entry; give `- { function: matmul, ... }`")
        texts = ((document.text(key, "a key"), value) for key, value in node.value)
        entry = {key: document.text(value, key) for key, value in texts if not is_null(value)}
        with collector.line(line := line_of(node)):
            if shape := _shape(entry, collector.note):
                collector.add(dataclasses.replace(shape, line=line))
    return collector.workload()


def line_shape(text: str, note: Note) -> Shape | None:
    """Return the call that a one-line entry describes."""
    return _shape(entry_of(text), note)


def entry_of(text: str) -> dict[str, str]:
    """Return the keys and values between the braces of one line."""
    inside, brace, _ = text.partition("{")[2].partition("}")
    pairs = _PAIR.findall(inside)
    if not brace or text.count("{") > 1 or _PAIR.sub("", inside).strip():
        raise UsageError("this entry is damaged; write it on one line, as `- { key: value, ... }`")
    return {key: value.strip().strip("\"'") for key, value in pairs}


def scalar_flags(entry: Mapping[str, str]) -> dict[str, str]:
    """Return the flags for alpha and beta. A complex one is written as `(real, imaginary)`."""
    return {
        flag: part.strip()
        for name in ("alpha", "beta")
        if name in entry
        for flag, part in zip((name, f"{name}i"), entry[name].strip("()").split(","), strict=False)
    }


def _shape(entry: Mapping[str, str], note: Note) -> Shape | None:
    entry = {**entry, **scalar_flags(entry)}
    function = entry.pop("rocblas_function", None)
    names = _ROCBLAS_KEYS if function else _HIPBLASLT_KEYS
    given = {names.get(_folded(key), f"--{key}"): value for key, value in entry.items()}
    given.pop("", None)
    if function:
        given = _rocblas_function(function) | given
        # The profile log names the flags that are set, where the bench log gives their sum.
        if not (flags := given.get("flags", "0")).isdigit():
            given["flags"] = "4" if re.search("alt_impl|stochastic|pack", flags) else "0"
        shape: Shape | None = rocblas_command.shape_of(given, note)
    elif missing := [size for size in "mnk" if size not in given]:
        raise UsageError(f"the entry has no {missing[0].upper()}; add it")
    else:
        shape = logged_shape(given, note)
    return shape and dataclasses.replace(shape, count=_COUNT.read(entry.get("call_count")))


def _rocblas_function(function: str) -> dict[str, str]:
    """Return the flags that a name such as `rocblas_sgemm` or `rocblas_gemm_ex` stands for."""
    name = function.removeprefix("rocblas_")
    index = "i" if re.match("i[sdcz]am", name) else ""
    for prefix in (*_TYPE_LETTERS, *_TYPE_PREFIXES):
        rest = index + name.removeprefix(index + prefix)
        is_typed = name.startswith(index + prefix) and "_ex" not in name
        if is_typed and rocblas_command.routine_for(rest.partition("_")[0]):
            flags = {"function": rest, "precision": _TYPE_PREFIXES.get(prefix, prefix)}
            return flags | ({"c_type": "s"} if prefix in ("hss", "tss") else {})
    return {"function": name}
