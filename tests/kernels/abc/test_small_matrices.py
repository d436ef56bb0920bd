"""The variants for batches of small matrices: `tiny` on a GPU, and `unpacked` on a CPU."""

import dataclasses

import pytest
from blas_support import GEMM, drawn_for, start, typed_problem
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_check import check, exact_case

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.expression import evaluate

ON_A_CPU = [("cpu", "tiny", x) for x in (2, 5, 9)] + [("cpu", "unpacked", x) for x in (1, 2, 6, 8)]
ON_A_GPU = [pytest.param("gpu", "tiny", x, marks=pytest.mark.gpu) for x in range(12)]


@pytest.mark.parametrize(
    ("attached", "variant", "number"), ON_A_CPU + ON_A_GPU, indirect=["attached"]
)
def test_random_configuration(queue, attached, variant, number):
    features = ("cp_async",) * attached.device.architecture.startswith("sm_9")
    device = dataclasses.replace(attached.device, compute_units=3, features=features)
    epilogue = {"bias": True} if number % 3 == 2 else {}
    shape = typed_problem(
        number, trans_a="NT"[number % 2], trans_b="NT"[number // 2 % 2], **epilogue
    )
    candidate, most = (
        drawn_for(device, shape, variant, seed=number),
        32 if variant == "tiny" else 90,
    )

    @settings(max_examples=40)
    @given(
        sizes=st.tuples(st.integers(1, most), st.integers(1, most), st.integers(0, most)),
        batch=st.sampled_from([1, 5, 131]),
        offset=st.integers(0, 3),
        beta=st.sampled_from([0, -3]),
        conjugated=st.sampled_from(["", "a", "b"] if GEMM_ELEMENTS[number].is_complex else [""]),
    )
    def is_right(sizes, batch, offset, beta, conjugated):
        fields = {"offset": offset, "gap": offset, "beta": beta, "conjugated": conjugated}
        check(queue, device, candidate, GEMM.spot_check(shape, (*sizes, batch), {}, **fields))

    is_right()


@pytest.mark.parametrize("edge", [2, 4, 9, 16])
def test_a_work_group_takes_several_tiny_matrices(edge):
    device, case = Device(""), exact_case("xgemm", 32, (edge, edge, edge, 10_000))
    plan = GEMM.plan(device, case.problem, start(device, "tiny"))
    (launch,) = plan.launches_for(case.values)
    assert evaluate(launch.global_size[0], case.values) // launch.local_size[0] <= 10_000 // 3 + 1
