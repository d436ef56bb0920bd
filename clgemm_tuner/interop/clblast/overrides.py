"""Writes C statements that override CLBlast's parameters, for a user to paste into a program."""

import textwrap
from collections.abc import Iterable, Mapping

from clgemm_tuner.model.trial import Value

Overrides = Mapping[str, Mapping[str, Value]]  # by kernel
_PRECISIONS = {16: "Half", 32: "Single", 64: "Double", 3232: "ComplexSingle", 6464: "ComplexDouble"}
_WIDTH = 80


def c_statements(precision: int, overrides: Overrides) -> str:
    """Return the statements. They need clblast_c.h, and a `cl_device_id device` in scope."""
    lines = []
    for kernel, parameters in overrides.items():
        prefix = kernel.lower()
        lines += _array(f"const char* {prefix}_names", (f'"{name}"' for name in parameters))
        lines += _array(f"const size_t {prefix}_values", map(str, parameters.values()))
        lines += [
            f'CLBlastOverrideParameters(device, "{kernel}", '
            f"CLBlastPrecision{_PRECISIONS[precision]},",
            f"    {len(parameters)}, {prefix}_names, {prefix}_values);",
        ]
    # Wrap them in a block, so that the statements for several precisions can follow each other.
    return "\n".join(["{", *(f"  {line}" for line in lines), "}"])


def _array(declaration: str, items: Iterable[str]) -> list[str]:
    text = f"{declaration}[] = {{{', '.join(items)}}};"
    return textwrap.wrap(text, _WIDTH, subsequent_indent="    ")
