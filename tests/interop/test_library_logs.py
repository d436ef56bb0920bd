"""Tests of reading the logs of hipBLASLt and rocBLAS, and PyTorch's TunableOp files."""

import json
import warnings

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner import catalog
from clgemm_tuner.interop.files import FileWarning
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::clgemm_tuner.interop.files.FileWarning")

HIPBLASLT = "hipblaslt-bench -m 24 -n 16 -k 8 -r f32_r"
ROCBLAS = "./rocblas-bench -f gemm -r f32_r --transposeA T -m 40 -n 24 -k 56 --lda 56 --beta 0"
ENTRY = (
    "- { function: matmul, M: 48, N: 24, K: 64, lda: 80, ldb: 64, ldc: 48, ldd: 48, stride_a: 0, "
    "alpha: 1.000000, beta: 0.500000, transA: T, transB: N, batch_count: 1, scaleA: 0, "
    "swizzleA: false, device_scalar_alpha: false, bias_vector: true, bias_source: d, "
    "a_type: f16_r, b_type: f16_r, c_type: f16_r, d_type: f16_r, bias_type: f32_r, "
    "compute_type: c_f32_r, algo_method: 2, solution_index: 70123, activation_type: relu, "
    "any_stride: true, iters: 0, solution_Name: Cijk_A, kernel_name: Cijk_B, call_count: 7 }"
)
SIZES = {"m": 4, "n": 5, "k": 6}


def problem(routine="xgemm", **flags):
    return catalog.routine(routine).read_problem(flags)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "calls.txt"

    def written_and_read(*lines):
        path.write_text("".join(f"{line}\n" for line in lines))
        return read_workload(path)

    return written_and_read


def test_a_log_may_mix_the_libraries(read):
    workload = read(HIPBLASLT, ROCBLAS, f"      3 {ROCBLAS}", f"{ROCBLAS} && {HIPBLASLT}")
    assert [(shape.problem, shape.count) for shape in workload.shapes] == [
        (problem(m=24, n=16, k=8), 2),
        (problem(m=40, n=24, k=56, trans_a="T"), 5),
    ]


@pytest.mark.parametrize(
    "flags",
    [
        *("--adaptive", "--sm_count_target 0", "--sm_count_target 32", "--dump_matrix", "--ulp"),
        "--adaptive --adaptive_min_iters 5 --adaptive_warmup_time 0.5",
        "--cotenant-cus 8 --cotenant-max-occupancy=2 --hybrid_assignment_policy Auto",
        "--streamk_tile_scheduling on --uniform_summation_order off --int4_encoding signed",
        *("--device_scalar_alpha", "--a_later_switch 0"),
    ],
)
def test_a_harmless_flag_leaves_the_shape_as_it_is(read, flags):
    assert read(f"{HIPBLASLT} {flags}") == read(HIPBLASLT)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{HIPBLASLT} --a_later_flag 2 3", "--a_later_flag is not known"),
        ("hipblaslt-bench --grouped_gemm -m 8 16 -n 4 4", "--grouped_gemm"),
        ("hipblaslt-bench --yaml more.yaml", "give that file"),
        ("hipsparselt-bench -m 8", "only commands of"),
        ("rocblas-bench -f trtri -r s --uplo U --diag N -n 4", "trtri"),
        ("rocblas-bench -f gemmt_batched -n 8 -k 4", "gemmt_batched"),
        ("rocblas-bench -f gemv_batched -m 8 -n 4 --batch_count 3", "no batched form"),
        ("rocblas-bench -f copy_batched -n 4 --incy 1 batch_count 3", "no batched form"),
        ("rocblas-bench -f gemm_ex -r h --compute_type s --flags 4", "--flags 4"),
        ("rocblas-bench -f gemm_ex3 --composite_compute_type f8_f8_f32", "f8_f8_f32"),
        ("rocblas-bench -f dot_ex -r s --compute_type f64_r", "in double"),
        ("rocblas-bench -f gemv_batched --a_type f16_r --c_type f32_r", "half and float"),
        (f"{ROCBLAS} --a_later_flag", "--a_later_flag is not known"),
        (ENTRY.replace("scaleA: 0", "scaleA: 3"), "scaleA 3"),
        (ENTRY.replace("scaleA: 0", "sparsity: 2"), "sparsity is not known"),
        (ENTRY.replace("M: 48", "grouped_gemm: true, M: [48, 64]"), "grouped_gemm"),
        ('- { rocblas_function: "rocblas_sdgmm", side: L, M: 8, N: 4 }', "dgmm"),
        ("ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e4m3fnuz_Half_TN,tn_4_5_6", "fnuz"),
        ("GemmTunableOp_Float8_e5m2_TN,tn_4_5_6", "Float8_e5m2"),
        ("GemmTunableOp_float_TN,tn_4_5_6_ld_6_6_4_new_1", "_new_1"),
    ],
)
def test_a_call_that_cannot_run_is_listed_and_the_rest_are_kept(read, line, reason):
    workload = read(HIPBLASLT, line)
    assert workload.shapes == read(HIPBLASLT).shapes
    (left,) = workload.unrunnable
    assert left.line == 2 and reason in left.reason


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("-f gemm", problem(**SIZES)),
        ("--api 1 -f gemm -r d --batch_count 9 --alpha nan", problem(**SIZES, precision=64)),
        ("-f gemm_batched -r f16_r --batch 3", problem(**SIZES, precision=16, batch=3)),
        ("-f gemm -r c --transposeB C --alphai 2", problem(**SIZES, precision=3232, trans_b="C")),
        ("-f gemm --math_mode 1 --atomics_not_allowed", problem(**SIZES, compute_type="tf32")),
        (
            "-f gemm_strided_batched_ex --a_type bf16_r --b_type bf16_r --c_type f32_r "
            "--d_type f32_r --compute_type f32_r --batch_count 2 --algo 0 --solution_index -7 "
            "--flags 0",
            problem(**SIZES, a_type="bfloat16", c_type="float", batch=2),
        ),
        ("-f gemv -r d --transposeA T", problem("xgemv", m=4, n=5, trans_a="T", precision=64)),
        ("-f gerc -r f32_c --incx 1", problem("xger", m=4, n=5, precision=3232)),
        ("-f axpy -r h --alpha -2", problem("xaxpy", n=5, precision=16)),
        ("-f scal --a_type f64_c --b_type f64_r", problem("xaxpy", n=5, precision=6464)),
        ("-f scal_ex --a_type f32_r --b_type f16_r", problem("xaxpy", n=5, precision=16)),
        ("-f dot_batched --batch_count 1", problem("xdot", n=5)),
        ("-f iamax -r d --incx -1", problem("xdot", n=5, precision=64)),
    ],
)
def test_rocblas_functions_map_to_routines(read, flags, wanted):
    (shape,) = read(f"rocblas-bench {flags} -m 4 -n 5 -k 6").shapes
    assert shape.problem == wanted


def test_rocblas_leading_dimensions_are_kept_and_increments_are_named(read):
    (shape,) = read(f"{ROCBLAS} --ldc 48").shapes
    assert shape.places == (("c", 48, 48 * 24),)
    with pytest.warns(FileWarning, match="--incx"):
        read("rocblas-bench -f axpy -n 8 --incx 2")


@pytest.mark.parametrize(
    "text",
    [
        ENTRY,
        f"loading the model\n[rank 0] {ENTRY}",
        yaml.safe_dump(yaml.safe_load(ENTRY)),
        yaml.safe_dump(yaml.safe_load(ENTRY), default_flow_style=None),
        json.dumps(yaml.safe_load(ENTRY), indent=1),
    ],
    ids=["as logged", "among other text", "block style", "wrapped", "json"],
)
def test_a_profile_entry_gives_its_shape_and_count(read, text):
    (shape,) = read(text).shapes
    flags = {"trans_a": "T", "precision": 16, "bias": "float", "activation": "relu"}
    assert (shape.problem, shape.count) == (problem(m=48, n=24, k=64, **flags), 7)
    assert (shape.beta, shape.places) == (0.5, (("a", 80, 80 * 48),))


def test_rocblas_profile_entries_have_the_type_in_the_name(read):
    workload = read(
        '- { rocblas_function: "rocblas_dgemm", atomics_mode: atomics_allowed, '
        "transA: 'N', transB: 'T', M: 4, N: 5, K: 6, call_count: 3 }",
        '- { rocblas_function: "rocblas_gemm_ex", a_type: "f16_r", b_type: "f16_r", '
        'c_type: "f16_r", d_type: "f16_r", M: 4, N: 5, K: 6, flags: none, call_count: 2 }',
        '- { rocblas_function: "rocblas_scnrm2", N: 9, incx: 1, call_count: 1 }',
    )
    assert [(shape.problem, shape.count) for shape in workload.shapes] == [
        (problem(**SIZES, precision=64, trans_b="T"), 3),
        (problem(**SIZES, precision=16), 2),
        (problem("xdot", n=9, precision=3232), 1),
    ]


def test_tunable_op_rows_give_their_gemms(read):
    with warnings.catch_warnings(action="error"):
        workload = read(
            "Validator,PT_VERSION,2.11.0",
            "GemmTunableOp_Half_TN,tn_48_24_64_ld_64_64_48,Default,0.01",
            "GemmTunableOp_float_NN,nn_32_8_40,Default,0.02",
            "GemmStridedBatchedTunableOp_BFloat16_NT,nt_4_5_6_B_7_ld_4_5_4",
            "GemmTunableOp_tf32_NN,nn_4_5_6_ld_8_6_4",
            "GemmAndBiasTunableOp_double_TN,tn_4_5_6_ld_6_6_4,Gemm_Hipblaslt_1,0.1,"
            "BLAS_PARAMS: - { function: matmul, M: 4, alpha: 1.0000, activation: GELU }",
            "GemmTunableOp_c10::complex<float>_NN,nn_4_5_6,Default,0.1,"
            "BLAS_PARAMS: - { function: matmul, alpha: (1.0000, 2.0000), beta: (0.0000, 0.0000) }",
            "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_float_NN,nn_4_5_6_ld_4_6_4_rw_0_bias_None",
            "ScaledGemmTunableOp_Float8_e5m2_Float8_e5m2_Half_NN,nn_4_5_6_ld_4_6_4_rw_1_bias_Half",
        )
    assert [shape.problem for shape in workload.shapes] == [
        problem(m=48, n=24, k=64, trans_a="T", precision=16),
        problem(m=32, n=8, k=40),
        problem(**SIZES, a_type="bfloat16", trans_b="T", batch=7),
        problem(**SIZES, compute_type="tf32"),
        problem(**SIZES, precision=64, trans_a="T", bias=True, activation="gelu"),
        problem(**SIZES, precision=3232),
        problem(**SIZES, a_type="e4m3", b_type="e5m2", scale_a=1, scale_b=1),
        problem(**SIZES, a_type="e5m2", c_type="half", scale_a=2, scale_b=2, bias=True),
    ]
    assert (workload.shapes[3].places, workload.shapes[5].alpha) == ((("a", 8, 48),), 1 + 2j)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (ENTRY[:60], "damaged"),
        (ENTRY.replace("M: 48, ", ""), "no M"),
        (ENTRY.replace("count: 7", "count: many"), "call_count cannot be"),
        ("GemmTunableOp_float_NN,nn_32_8", "no sizes"),
        ("rocblas-bench -m 8", "no function"),
        (f"{ROCBLAS} -m", "-m has no value"),
    ],
)
def test_a_damaged_call_is_named_by_its_line(read, line, words):
    with pytest.raises(UsageError, match=f"line 2: .*{words}"):
        read(ENTRY, line)


def test_a_table_with_a_column_of_commands_is_a_table(read):
    (shape,) = read("m,n,k,command,us", f"4,5,6,{ROCBLAS},1.5").shapes
    assert shape.problem == problem(**SIZES)


@settings(max_examples=40)
@given(
    sizes=st.tuples(*[st.integers(1, 9999)] * 4),
    letters=st.tuples(*[st.sampled_from("NT")] * 2),
    types=st.sampled_from([("f16_r", "Half"), ("bf16_r", "BFloat16"), ("f32_r", "float")]),
)
def test_one_call_is_one_problem_in_every_format(read, sizes, letters, types):
    (m, n, k, batch), (a, b), (rocm_type, torch_type) = sizes, letters, types
    common = f"-m {m} -n {n} -k {k} --batch_count {batch} -r {rocm_type} --compute_type f32_r"
    (shape,) = read(
        f"hipblaslt-bench {common} --transA {a} --transB {b}",
        f"rocblas-bench -f gemm_batched_ex {common} --transposeA {a} --transposeB {b}",
        f"- {{ function: matmul, M: {m}, N: {n}, K: {k}, batch_count: {batch}, transA: {a}, "
        f"transB: {b}, precision: {rocm_type}, call_count: 5 }}",
        f"GemmStridedBatchedTunableOp_{torch_type}_{a}{b},{(a + b).lower()}_{m}_{n}_{k}_B_{batch}",
    ).shapes
    flags = {"m": m, "n": n, "k": k, "batch": batch, "trans_a": a, "trans_b": b}
    assert (shape.problem, shape.count) == (problem(**flags, a_type=rocm_type), 8)
