"""T1 problem files, their expressions, and the `kernel` command."""

import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner import Database
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.files import FileWarning
from clgemm_tuner.interop.t1 import problem_file
from clgemm_tuner.interop.t1.expressions import Allowance, T1Expression
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import Formula, Space

KERNEL = """// In a stranger's file this is no template: ${1 / 0}
__kernel void scale(__global const float* x, __global float* y, const float by) {
  for (int i = get_global_id(0) * WPT; i < (get_global_id(0) + 1) * WPT - (WPT == 4); i++)
    y[i] = by * x[i] + OFFSET;
}"""
T1 = {
    "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "WGS", "Type": "uint", "Values": "[2**i for i in range(3, 5)]"},
            {"Name": "WPT", "Type": "int", "Values": "[1] + list(range(4, 5))"},
        ],
        "Conditions": [{"Parameters": ["WGS", "WPT"], "Expression": "WGS * WPT != 64"}],
    },
    "General": {"OutputFile": "../elsewhere/scale_results"},
    "KernelSpecification": {
        "Language": "OpenCL",
        "KernelName": "scale",
        "KernelFile": "scale.cl",
        "CompilerOptions": ["-DOFFSET=1"],
        "GlobalSize": {"X": "256 // WPT"},
        "LocalSize": {"X": "WGS"},
        "Arguments": [
            {
                "Type": "float",
                "MemoryType": "Vector",
                "Size": 256,
                "FillType": "Generator",
                "DataSource": "i",
            },
            {
                "Name": "y",
                "Type": "float",
                "MemoryType": "Vector",
                "Size": "16 * max(WGS)",
                "FillType": "Constant",
                "FillValue": 0,
            },
            {"Type": "float", "MemoryType": "Scalar", "FillValue": 2.0},
        ],
        "ReferenceArguments": [
            {
                "Name": "r",
                "TargetName": "y",
                "FillType": "Generator",
                "DataSource": "2 * i + 1",
                "ValidationThreshold": 0.1,
            }
        ],
    },
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write the file with some changes, each at a path such as `General.OutputFile`."""
    (tmp_path / "given").mkdir()
    (tmp_path / "given" / "scale.cl").write_text(KERNEL)
    monkeypatch.chdir(tmp_path)

    def written(changes=None, spelt=lambda text: text):
        document = copy.deepcopy(T1)
        for path, value in (changes or {}).items():
            *parents, last = path.replace("K.", "KernelSpecification.").split(".")
            part = document
            for key in parents:
                part = part[int(key) if key.isdecimal() else key]
            part[last] = value
        (tmp_path / "given" / "t1.json").write_text(spelt(json.dumps(document, indent=1)))
        return tmp_path / "given" / "t1.json"

    return written


def test_the_command_tunes_stores_and_writes_t4(cpu, write, tmp_path, capsys):
    words = ["kernel", str(write()), "--jobs", "1", "--store", "scale", "--problem", "n=256"]
    assert main([*words, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["trials"], summary["compared_with"]) == ({"ok": 2, "wrong": 1}, None)
    results = json.loads((tmp_path / "scale_results.json").read_text())["results"]
    assert [(one["configuration"], one["invalidity"]) for one in results] == [
        ({"WGS": 8, "WPT": 1}, "correct"),
        ({"WGS": 8, "WPT": 4}, "correctness"),
        ({"WGS": 16, "WPT": 1}, "correct"),
    ]
    answer = Database().lookup(cpu.handle, "scale", n=256)
    assert (answer.match, answer.parameters) == ("exact", summary["best"]["parameters"])


@pytest.mark.slow
def test_without_a_reference_it_says_what_it_compared_with(cpu, write, capsys):
    changes = {"K.ReferenceArguments": [], "ConfigurationSpace.TuningParameters.0.Default": 16}
    budget = {"Budget": [{"Type": "ConfigurationCount", "BudgetValue": 1}]}
    for limit, tried in (([], "Tried 1 of 3"), (["--strategy", "full"], "Tried 3 of 3")):
        assert main(["kernel", str(write(changes | budget)), *limit]) == 0
        out, err = capsys.readouterr()
        assert "compared with the default, scale WGS=16 WPT=1" in err and tried in out


def test_a_file_cannot_have_another_replaced(write, tmp_path, capsys):
    (tmp_path / "package.json").write_text("{}")
    assert main(["kernel", str(write({"General.OutputFile": "package"}))]) == 2
    assert "package.json exists and is not a T4 file" in capsys.readouterr().err


def geometry(keywords, **config):
    return [Formula(x, keywords[x], config)(config) for x in ("global_size", "local_size")]


@pytest.mark.parametrize(
    ("changes", "whole"),
    [
        ({}, [64, 1, 1]),
        ({"K.GlobalSizeType": "CUDA", "K.GlobalSize.Y": 3}, [512, 3, 1]),
        ({"K.ProblemSize": [100, "WPT"], "K.GridDivX": ["WGS", "WPT"]}, [32, 4, 1]),
        ({"K.ProblemSize": [100], "K.GlobalSize.X": "ProblemSize[0] * 2"}, [200, 1, 1]),
    ],
)
def test_each_way_of_giving_the_global_size(write, changes, whole):
    assert geometry(problem_file.read(write(changes)).keywords, WGS=8, WPT=4) == [whole, [8, 1, 1]]


def test_each_kind_of_argument(write, tmp_path):
    np.arange(6, dtype=np.int16).tofile(tmp_path / "given" / "data.bin")
    vector = {"MemoryType": "Vector", "Size": 500}
    arguments = [
        vector | {"Type": "float4", "FillType": "Random", "FillValue": 40},
        vector | {"Type": "uint8", "FillType": "Random", "FillValue": 3, "RandomSeed": 1},
        vector | {"Type": "int64", "FillType": "Generator", "DataSource": "-i if i % 2 else i**6"},
        {
            "MemoryType": "Vector",
            "Type": "int16",
            "FillType": "BinaryRaw",
            "DataSource": "data.bin",
        },
        {"MemoryType": "Scalar", "Type": "uint64", "FillValue": 2**63 + 1},
        {"MemoryType": "Local", "Type": "double", "Size": "WGS + 1"},
    ]
    path = write({"K.Arguments": arguments, "K.ReferenceArguments": [], "K.SharedMemory": 12})
    made, again = (problem_file.read(path).keywords["arguments"] for _ in range(2))
    floats, small, generated, loaded, scalar, local, shared = made
    assert (floats.shape, floats.dtype) == (
        (2000,),
        np.float32,
    ) and 0 <= floats.min() < 39 < floats.max() <= 40
    assert np.array_equal(floats, again[0]) and set(small) == {0, 1, 2, 3}
    assert generated.tolist() == [-i if i % 2 else i**6 for i in range(500)]
    assert (loaded.tolist(), int(scalar)) == ([0, 1, 2, 3, 4, 5], 2**63 + 1)
    assert (local(8).size, shared.size) == (72, 12)


@pytest.mark.parametrize(
    ("method", "passes"),
    [
        ("SideBySideComparison", [True, True, False]),
        ("SideBySideRelativeComparison", [True, False, True]),
        ("AbsoluteDifference", [True, False, False]),
    ],
)
def test_each_method_of_validation(write, method, passes):
    path = write(
        {
            "K.ReferenceArguments.0.ValidationMethod": method,
            "K.ReferenceArguments.0.DataSource": "i / 8",
        }
    )
    check, right = problem_file.read(path).keywords["expected"][1], np.arange(256, dtype="f4") / 8

    def accepts(actual):
        try:
            return check(actual)
        except AssertionError:
            return False

    assert [accepts(x) for x in (right + 1e-5, right + 0.05, right * 1.05)] == passes


def test_defaults_that_break_a_condition_are_left_out(write):
    def default(wgs, wpt):
        path = "ConfigurationSpace.TuningParameters.{}.Default"
        changes = {path.format(0): wgs, path.format(1): wpt}
        return problem_file.read(write(changes)).keywords["default"]

    assert [default(8, 4), default(16, 4), default(9, 4)] == [{"WGS": 8, "WPT": 4}, {}, {"WPT": 4}]


def test_letter_case_and_a_byte_order_mark_change_nothing(write):
    def spelt(text):
        return "\ufeff" + text.replace("Conditions", "conditions").replace("Vector", "vector")

    keywords = problem_file.read(write(spelt=spelt)).keywords
    assert len(keywords["constraints"]) == 1 and len(keywords["arguments"][1]) == 256


def test_the_search_and_its_limits_are_read_and_what_is_not_used_is_named(write):
    budgets = [
        {"Type": "ConfigurationFraction", "BudgetValue": 0.25},
        {"Type": "TuningDuration", "BudgetValue": 60},
    ]
    changes = {
        "Search": {"Name": "MCMC"},
        "Budget": budgets,
        "K.Device": {"DeviceId": 1},
        "K.Argumnts": [],
    }
    with pytest.warns(FileWarning) as caught:
        file = problem_file.read(write(changes))
    assert file.search_flags == {"fraction": 4, "budget": 60, "strategy": "guided"}
    assert file.device_flags == {"platform": None, "device": 1}
    assert ["Argumnts" in str(caught[0].message), "MCMC" in str(caught[1].message)] == [True, True]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"K.Language": "CUDA"}, "scale is a CUDA kernel"),
        ({"K.Profiling": True}, "Profiling"),
        ({"K.SimulationInput": "x.json"}, "SimulationInput is not supported"),
        ({"General.OutputFormat": "XML"}, "OutputFormat is 'XML', which is not supported"),
        ({"K.Arguments.0.FillType": "Script"}, "FillType of argument 0 is 'Script'"),
        ({"K.Arguments.1.MemoryType": "Symbol"}, "MemoryType of argument y is 'Symbol'"),
        ({"K.Arguments.0.Size": 10**12}, "over the limit of 16 GiB"),
        ({"K.Arguments.0.Size": "WGS"}, r"as in max\(TILE\)"),
        ({"K.Arguments.0.DataSource": "1 / (i - 3)"}, "DataSource of argument 0 gives no float32"),
        ({"K.Arguments.2.Type": "uint8", "K.Arguments.2.FillValue": -1}, "uint8 cannot hold"),
        ({"K.KernelFile": "/dev/zero"}, "is not a file"),
        ({"K.KernelFile": "x" * 300}, "is not a file"),
        ({"K.SharedMemory": 2**70}, "SharedMemory is not from 1 byte"),
        ({"ConfigurationSpace.TuningParameters.0.Values": "range(999000)"}, "999,000 values"),
        ({"K.GlobalSize": None}, "missing required field `GlobalSize`"),
        ({"K.LocalSize.X": "wgs"}, "LocalSize, 'wgs', reads 'wgs'.*WGS, WPT"),
        ({"K.ReferenceArguments.0.TargetName": "z"}, "'z' names no Vector"),
        ({"ConfigurationSpace.TuningParameters.0.Values": "[1.5]"}, "1.5, which is no uint"),
        ({"ConfigurationSpace.TuningParameters.0.Values": "[1 // 0]"}, "by zero"),
        (
            {"ConfigurationSpace.Conditions.0.Expression": "WGS > 1 && WPT"},
            "not a Python expression",
        ),
        ({"Budget": [{"Type": "ConfigurationFraction", "BudgetValue": 50}]}, "cannot be 50"),
        ({"Description": "x" * (1 << 20)}, "over the limit of 1 MiB"),
    ],
)
def test_a_mistake_or_a_missing_feature_is_refused_by_name(write, changes, words):
    with pytest.raises(UsageError, match=f"t1.json.*{words}"):
        problem_file.read(write(changes))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os')", "reads '__import__'"),
        ("open('x')", "reads 'open'"),
        ("().__class__", "Attribute"),
        ("(lambda: 1)()", "Lambda"),
        ("f'{1:999999999}'", "JoinedStr"),
        ("'%999999999d' % 1", "cannot be formatted"),
        ("9**9**9", "over the limit"),
        ("pow(10**30, 100)", "over the limit"),
        ("1 << 10**20", "over the limit"),
        ("round(1, -10**9)", "cannot be evaluated"),
        ("[0] * 10**12", "over the limit"),
        ("sum(range(10**12))", "over the limit"),
        ("[[[0] * 999] * 999] * 999", "over the limit"),
        ("[range(10**5) for i in range(10**4)]", "over the limit"),
        ("[x for x in range(999) for y in range(999)]", "over the limit"),
        ("-" * 9000 + "1", "is not a Python expression|cannot be evaluated"),
        ("1+" * 9000 + "1", "over the limit of 10,000 characters"),
    ],
)
def test_an_expression_can_do_nothing_else_and_cannot_grow(text, words):
    with pytest.raises(UsageError, match=words):
        T1Expression(text, "it", ()).evaluate({})


def test_a_condition_that_takes_too_long_in_all_is_refused():
    slow = T1Expression("int(A) + int(B) > 0", "it", "AB").as_function({}, Allowance(0.01))
    with pytest.raises(UsageError, match="past the limit"):
        Space({"A": range(5000), "B": range(5000)}, {"slow": slow}).listing()


def test_arrays_count_towards_the_limits():
    hoard = T1Expression("sum([i * 1.0 for k in range(200)])", "it", "i").as_function({})
    with pytest.raises(UsageError, match="over the limit"):
        hoard(np.arange(100))
    slow = T1Expression("(i * 1e300) % 1e-300 + i", "it", "i").as_function({}, Allowance(1e-4))
    with pytest.raises(UsageError, match="past the limit"):
        slow(np.arange(1 << 16))


_TERMS = st.recursive(
    st.sampled_from(["A", "B", "1", "3", "64"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *(f"({{}} {x} {{}})" for x in ("+", "-", "*", "<", "==", "and", "or", "&")),
                *(
                    "({} // (1 + abs({})))",
                    "({} % (1 + abs({})))",
                    "min({}, {})",
                    "({} in [2, {}])",
                ),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@settings(max_examples=25)
@given(_TERMS)
def test_a_condition_holds_where_python_says_it_does(text):
    text, values = f"A + B > 3 and {text}", {"A": range(250), "B": range(250)}
    condition = T1Expression(text, "it", values).as_function({})
    listing, in_python = Space(values, {"it": condition}).listing(), compile(text, "it", "eval")
    for a, b in np.random.default_rng(0).integers(250, size=(20, 2)).tolist():
        config = {"A": a, "B": b}
        assert (listing.index(config) is not None) == bool(eval(in_python, dict(config)))
