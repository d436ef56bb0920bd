"""`View.places` as expressions, for callers in C. What they leave out is tightly packed."""

from clgemm_tuner.model.expression import Expression, Integer, given


def vector_terms(name: str, length: Expression) -> dict[str, Integer]:
    return {
        f"{name}_offset": given(f"{name}_offset", 0),
        f"{name}_inc": given(f"{name}_inc", 1) * (length >= 2) + (length <= 1),
        f"{name}_conjugate": given(f"{name}_conjugate", 0),
    }


def matrix_terms(
    name: str, rows: Expression, columns: Expression, batch: Integer = 1, conjugate: bool = False
) -> dict[str, Integer]:
    ld = given(f"{name}_ld", rows)
    return {
        f"{name}_offset": given(f"{name}_offset", 0),
        f"{name}_inc": 1,
        f"{name}_ld": ld * (columns >= 2),
        f"{name}_stride": given(f"{name}_stride", ld * columns) * (batch >= 2),
        f"{name}_conjugate": int(conjugate),
    }
