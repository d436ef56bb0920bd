"""The table of number types, and the names that `--precision` accepts."""

import sys

import numpy as np
import pytest
from process_support import run

from clgemm_tuner import Database, TunerError, catalog
from clgemm_tuner.cli.routine_flags import STORED_PRECISIONS
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.number_type import COMPLEX_INT8, NUMBER_TYPES, name_of, type_name
from clgemm_tuner.store.selection import Selection

GEMM = catalog.routine("gemm")
NAMES = {
    16: ("fp16", "half", "Float16", "f16_r", "16", np.float16),
    32: ("fp32", "single", "float", "float32", np.dtype("f4"), np.int64(32)),
    64: ("FP64", "double", "float64", float),
    3232: ("complex64", "complex-float", "complex single", np.complex64),
    6464: ("complex128", "complex_double", complex),
}


@pytest.mark.parametrize("row", [x for x in NUMBER_TYPES.values() if x.is_stored])
def test_each_row_agrees_with_numpy(row):
    assert (row.dtype.itemsize, name_of(row.dtype)) == (row.size, row.name)
    assert (row.dtype == COMPLEX_INT8) == (row.name == "complex_int8")


def test_no_spelling_has_two_meanings():
    for name, row in NUMBER_TYPES.items():
        spellings = filter(None, (name, row.numpy_name, row.bench_name, *row.aliases))
        assert set(map(type_name, spellings)) == {name}


@pytest.mark.parametrize("routine", catalog.routines().values(), ids=lambda one: one.name)
def test_a_name_means_the_same_problem_as_its_code(routine):
    for problem in routine.usual_problems():
        for name in NAMES[problem.options["precision"]]:
            assert routine.read_problem({"precision": name}) == problem


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        ({"precision": "bf16"}, ("bfloat16", "bfloat16", "float")),
        ({"precision": "bf16", "c_type": "fp32"}, ("bfloat16", "float", "float")),
        ({"precision": "bf16", "a_type": "bfloat16"}, ("bfloat16", "bfloat16", "float")),
        ({"precision": 16, "a_type": "bf16"}, ("bfloat16", "bfloat16", "float")),
        ({"precision": "int8"}, ("int8", "int32", "int32")),
        ({"precision": "tf32"}, ("float", "float", "tf32")),
    ],
)
def test_gemm_also_takes_the_types_that_have_no_code(flags, types):
    problem = GEMM.read_problem(flags)
    assert tuple(element_from(problem.options).names.values()) == types
    if isinstance(flags["precision"], str):
        selection = Selection(precisions=STORED_PRECISIONS.read([flags["precision"]]))
        assert selection.holds(problem) and not any(map(selection.holds, GEMM.usual_problems()))


@pytest.mark.parametrize(
    ("routine", "flags", "words"),
    [
        ("gemv", {"precision": "bf16"}, "give one of 16, 32, 64, 3232, 6464, or a type: float16"),
        ("helmholtz", {"precision": "fp16"}, "give one of 32, 64, or a type: float32, float64"),
        ("gemm", {"precision": "int32"}, "precision cannot be 'int32'"),
        ("gemm", {"precision": np.floating}, "precision cannot be"),
        ("gemm", {"precision": "bf16", "a_type": "half"}, "a_type half contradicts"),
        ("gemm", {"precision": "tf32", "compute_type": "split"}, "compute_type split contradicts"),
        ("gemm", {"c_type": "half"}, "cannot write half from float inputs; give c_type float$"),
        ("gemm", {"precision": 64, "compute_type": "tf32"}, "give compute_type double or split$"),
    ],
)
def test_an_unsupported_type_is_refused(routine, flags, words):
    with pytest.raises(TunerError, match=words):
        Database().lookup("any", routine, **flags)


def test_a_look_up_does_not_load_the_package_of_bfloat16():
    script = (
        "import sys; from clgemm_tuner import Database; "
        "Database().lookup('NVIDIA H200', 'gemm', precision='bf16', m=300); "
        "print('ml_dtypes' in sys.modules)"
    )
    assert run("-c", script, command=[sys.executable]).stdout == "False\n"
