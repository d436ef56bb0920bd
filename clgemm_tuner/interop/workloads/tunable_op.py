"""Reads the rows of PyTorch's TunableOp files, both the results and the untuned GEMMs."""

import re

from clgemm_tuner.interop.hipblaslt.bench_command import logged_shape
from clgemm_tuner.interop.hipblaslt.profile_log import entry_of, scalar_flags
from clgemm_tuner.interop.shapes import Note, Unsupported
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import Shape

ROW_START = re.compile(r"""[\s"',;]*(\w+TunableOp)_([\w:<>]+)(?=["' ]*(?:[,;\t|]|$))""")
VALIDATOR = re.compile(r"""[\s"',;]*Validator\b""")
_SIGNATURE = re.compile(
    r"""["',;|\s]+(?P<transA>[ntc])(?P<transB>[ntc])_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)"""
    r"(?:_B_(?P<batch_count>\d+))?(?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?"
    r"(?:_rw_(?P<rowwise>[01])_bias_(?P<bias_type>[a-z0-9]+))?(?P<rest>[\w.]*)",
    re.IGNORECASE,
)
_OPERATORS = {
    "GemmTunableOp": {},
    "GemmStridedBatchedTunableOp": {},
    "GemmAndBiasTunableOp": {"bias_vector": "1"},
    "ScaledGemmTunableOp": {"scaleA": "1", "scaleB": "1"},
}
_TYPES = {
    **{name: {"precision": name} for name in ("half", "bfloat16", "float", "double")},
    "tf32": {"precision": "float", "compute_type": "tf32"},
    "c10::complex<float>": {"precision": "complex_float"},
    "c10::complex<double>": {"precision": "complex_double"},
}
# A scaled GEMM names the types of A, B and C.
_SCALED_TYPES = re.compile(r"(?P<a_type>float8_[^_]+)_(?P<b_type>float8_[^_]+)_(?P<precision>\w+)")


def row_shape(row: str, note: Note) -> Shape | None:
    """Return the GEMM of a row. The solution that PyTorch chose, and its time, are ignored."""
    start = ROW_START.match(row)
    assert start
    operator, type_name = start[1], start[2].rpartition("_")[0]
    signature = _SIGNATURE.match(row, start.end())
    description = " ".join(re.findall(r"[\w:<>]+", row)[:2])
    if operator not in _OPERATORS:
        raise Unsupported(f"there is no routine for PyTorch's {operator}", description)
    if not signature:
        raise UsageError(f"{operator} has no sizes here; give a cell such as tn_48_24_64")
    given = {name: text for name, text in signature.groupdict().items() if text}
    if rest := given.pop("rest", None):
        raise Unsupported(f"the end of the signature, {rest}, is not known", description)
    scaled = _SCALED_TYPES.fullmatch(type_name.casefold())
    if not (types := scaled.groupdict() if scaled else _TYPES.get(type_name.casefold())):
        raise Unsupported(f"the type {type_name} is not supported", description)
    given |= _OPERATORS[operator] | types
    if given.pop("rowwise", "0") == "1":
        given |= {"scaleA": "2", "scaleB": "2"}
    if given.get("bias_type", "none").casefold() != "none":
        given["bias_vector"] = "1"
    given["ldd"] = given.get("ldc", "0")
    if "{" in row:  # with PYTORCH_TUNABLEOP_BLAS_LOG=1, the row ends with the whole call
        call = entry_of(row)
        given |= scalar_flags(call) | {"activation_type": call.get("activation", "none")}
        given |= {name: text for name, text in call.items() if name.startswith("stride_")}
        given["any_stride"] = "1"
    return logged_shape(given, note)
