"""`View.places` as expressions, for callers in C. What they leave out is tightly packed."""

from clgemm_tuner.model.call_terms import CallTerms, given
from clgemm_tuner.model.expression import Expression, Integer, equal


def vector_terms(
    name: str, length: Expression, is_output: bool = False, may_conjugate: bool = False
) -> CallTerms:
    offset, conjugate = given(f"{name}_offset", 0), given(f"{name}_conjugate", 0)
    inc = given(f"{name}_inc", 1) * (length >= 2) + (length <= 1)
    values = {f"{name}_offset": offset, f"{name}_inc": inc, f"{name}_conjugate": conjugate}
    demands = (
        (offset >= 0) & (offset + inc * (length + -1) >= 0),
        ~equal(inc, 0) if is_output else True,
        (conjugate >= 0) & (conjugate <= int(may_conjugate)),
    )
    return CallTerms(values, demands)


def matrix_terms(
    name: str,
    rows: Expression,
    columns: Expression,
    batch: Integer = 1,
    is_output: bool = False,
    conjugate: bool = False,
) -> CallTerms:
    offset, ld = given(f"{name}_offset", 0), given(f"{name}_ld", rows)
    stride = given(f"{name}_stride", ld * columns) * (batch >= 2)
    values: dict[str, Integer] = {
        f"{name}_offset": offset,
        f"{name}_inc": 1,
        f"{name}_ld": ld * (columns >= 2),
        f"{name}_stride": stride,
        f"{name}_conjugate": int(conjugate),
    }
    least_stride = rows * (batch >= 2) if is_output else 0
    return CallTerms(values, (offset >= 0, ld >= rows, stride >= least_stride))
