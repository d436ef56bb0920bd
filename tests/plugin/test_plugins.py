"""A vendor's own variant, from a folder or a package, in each part of the product."""

import json
import math
import os
import shutil
import subprocess
import sys

import pytest
from c_support import STRICT, compile_with, compiler, drivers_for_c
from hypothesis import given
from hypothesis import strategies as st
from process_support import IMPORT_PATH, ROOT, report, run

from clgemm_tuner import catalog
from clgemm_tuner.model.expression import Expression, evaluate
from clgemm_tuner.plugin.call import SymbolicInt

EXAMPLE = ROOT / "examples" / "vendor_kernel"
SHAPE = ("-m", 128, "-n", 6, "-k", 96)
TUNE = ("xgemm", *SHAPE, "--variant", "acme_strips", "--trials", 1)
TUNE_TWO_STEPS = ("xaxpy", "-n", 1001, "--variant", "two_steps")
MULTIPLY = """
import numpy as np
from clgemm_tuner import blas
for m in (128, 127):
    a, b = (np.asfortranarray(np.random.rand(*x), "f4") for x in ((m, 96), (96, 6)))
    c = np.zeros((m, 6), "f4", order="F")
    assert np.allclose(blas.gemm(a, b, c), a @ b, rtol=1e-4)
    print("acme_strips" in str(blas.explain(blas.gemm, a, b, c)).partition("skipped")[0])
"""
TWO_STEPS = """
from clgemm_tuner import Database, blas  # the package may be in the midst of importing these
from clgemm_tuner.plugin import Formulation, Launch, Scratch
class TwoSteps(Formulation):
    name, routine, template, parameters = "two_steps", "xaxpy", "steps.mako", {"group": [4]}
    def plan(self, device, call, config):
        scaled, group = Scratch("scaled", call.n * 4), config["group"]
        sizes = {"global_size": [-(-call.n // group) * group], "local_size": [group]}
        x, y = (call.x, call.x_offset, call.x_inc), (call.y, call.y_offset, call.y_inc)
        return [
            Launch("scale", arguments=[call.n, scaled, *x, call.alpha], **sizes),
            Launch("add", arguments=[call.n, scaled, *y], **sizes),
            Launch("add", arguments=[call.n, Scratch("scaled", 4), *y], when=call.n < 0, **sizes),
        ]
FORMULATIONS = [TwoSteps()]
"""
STEPS = """
__kernel void scale(long n, __global float* t, __global float* x, long at, long inc, float alpha) {
  const long i = get_global_id(0);
  if (i < n) t[i] = alpha * x[at + i * inc];
}
__kernel void add(long n, __global float* t, __global float* y, long at, long inc) {
  const long i = get_global_id(0);
  if (i < n) y[at + i * inc] += t[i];
}
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """A copy of the example, which the environment names."""
    monkeypatch.setenv("CLGEMM_TUNER_PLUGINS", str(shutil.copytree(EXAMPLE, tmp_path / "acme")))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "acme"


@pytest.fixture
def two_steps(tmp_path, monkeypatch):
    """The template of a plugin that is one file."""
    (tmp_path / "two.py").write_text(TWO_STEPS)
    (tmp_path / "steps.mako").write_text(STEPS)
    monkeypatch.setenv("CLGEMM_TUNER_PLUGINS", str(tmp_path / "two.py"))
    return tmp_path / "steps.mako"


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_it_is_tuned_checked_launched_and_exported(attached, plugin, tmp_path, monkeypatch):
    trial = [compiler("cc"), "-xc", "-", "-lOpenCL", "-o", tmp_path / "trial"]
    if subprocess.run(trial, input=b"#include <CL/cl.h>\nint main(void) {}").returncode:
        pytest.skip("needs OpenCL's headers")
    assert report(*TUNE)["best"]["variant"] == "acme_strips"
    checks = report("check", "--routine", "xgemm", *SHAPE)["checks"]
    assert sum(one["calls"] for one in checks if one["variant"] == "acme_strips") > 3
    assert run("-c", MULTIPLY, command=[sys.executable]).stdout.split() == ["True", "False"]

    report("db", "export", "--routine", "xgemm", "--precision", 32, "--output", "clgemm_tuner.h")
    source = ROOT / "examples" / "gemm_in_c.c"
    compile_with("cc", "-std=c99", *STRICT, "-I.", source, "-lOpenCL", "-lm", "-o", "gemm")
    drivers = drivers_for_c(tmp_path / "vendors")
    said = run(32, 128, 6, 96, attached.device.name, command=["./gemm"], **drivers).stdout
    assert "exact: acme_strips" in said and "0 of 768 checked elements are wrong" in said

    monkeypatch.delenv("CLGEMM_TUNER_PLUGINS")
    answer = report("query", "xgemm", *SHAPE)
    assert answer["match"] == "default" and "no variant" in answer["skipped"][0]["reason"]


def test_one_that_ignores_an_offset_is_never_stored(cpu, two_steps, folder):
    change(two_steps, "x[at + i * inc]", "x[i * inc]")
    finished = run(*TUNE_TWO_STEPS)
    assert finished.returncode == 1 and "wrong" in finished.stderr
    assert not list(folder.glob("*.json"))


def test_its_launches_share_scratch_and_may_be_left_out(attached, two_steps):
    assert report(*TUNE_TWO_STEPS)["trials"] == {"ok": 1}


DESCRIBE = """
from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Candidate
routine, device = catalog.routine("xaxpy"), Device("any")
variant, problem = routine.variants["two_steps"], routine.read_problem({})
(start,) = variant.starting_configs(device, problem)
plan = routine.plan(device, problem, Candidate.of("two_steps", start))
print(type(variant).__name__, variant.runs_on(device), plan.launches[0].local_size)
"""


def test_the_catalog_holds_the_plugins_own_object(two_steps):
    assert run("-c", DESCRIBE, command=[sys.executable]).stdout == "TwoSteps True (4,)\n"


@pytest.mark.parametrize(
    ("decorator", "members"),
    [
        ("import dataclasses\n@dataclasses.dataclass\n", "space: int = 4"),
        ("import dataclasses\n@dataclasses.dataclass(frozen=True)\n", "space: int = 4"),
        ("", "needs, space = 'a new driver', property(lambda self: 4)"),
        ("", "def __init__(self): self.space = self.plan_for = 4"),
    ],
)
def test_its_own_members_may_have_the_names_of_internal_ones(two_steps, decorator, members):
    module, head = two_steps.with_name("two.py"), "class TwoSteps(Formulation):"
    change(module, head, f"{decorator}{head}\n    {members}")
    change(module, 'config["group"]', "self.space")
    assert run("-c", DESCRIBE, command=[sys.executable]).stdout.endswith(" True (4,)\n")


def test_it_may_import_the_package(two_steps):
    script = "from clgemm_tuner import Database; print(Database().lookup('x', 'xaxpy').match)"
    finished = run("-c", script, command=[sys.executable])
    assert (finished.stdout, finished.stderr) == ("default\n", "")


def test_a_name_with_an_underscore_is_left_to_vendors():
    assert not [x for one in catalog.routines().values() for x in one.variants if "_" in x]


def test_an_installed_package_needs_no_variable(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "acme_kernels")
    (info := tmp_path / "acme_kernels-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-kernels\nVersion: 1.0\n")
    points = "[clgemm_tuner.formulations]\nacme = acme_kernels.formulations\n"
    (info / "entry_points.txt").write_text(points)
    script = (
        "import json, clgemm_tuner.catalog as c; print(json.dumps([*c.routine('xgemm').variants]))"
    )
    path = os.pathsep.join([str(tmp_path), IMPORT_PATH])
    assert "acme_strips" in json.loads(
        run("-c", script, command=[sys.executable], PYTHONPATH=path).stdout
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"acme_strips"', '"direct"', "which xgemm already has"),
        ('"trans_a": ["N"]', '"transa": ["N"]', "has the option 'transa'"),
        ("FORMULATIONS =", "OTHERS =", "end it with FORMULATIONS"),
        ("call.m % 64 == 0", "call.m > 1 and call.n > 1", "formulations.py, line"),
        ("call.m % 64 == 0", "call.beta == 0", "test them in the kernel"),
        ("call.m % 64 == 0", "call.m & 63 == 0", "not bitwise"),
        ("call.a_ld", "call.lda", "has no 'lda'"),
        ("local_size=(group, 1)", "local_size=(group,)", "formulations.py, line 35"),
    ],
)
def test_a_mistake_gets_one_line_that_points_at_it(cpu, plugin, old, new, words):
    change(plugin / "formulations.py", old, new)
    finished = run(*TUNE)
    assert finished.returncode == 2 and "Traceback" not in finished.stderr
    assert words in finished.stderr.splitlines()[-1]


def as_c_would(term, size):
    if not isinstance(term, Expression) or not term.operands:
        return evaluate(term, {"m": size})
    values = tuple(as_c_would(one, size) for one in term.operands)
    if term.name in ("divide", "remainder"):
        quotient = math.trunc(values[0] / values[1])
        return quotient if term.name == "divide" else values[0] - quotient * values[1]
    return evaluate(Expression(term.name, values), {})


@given(st.integers(0, 1000), st.integers(-50, 50).filter(bool))
def test_a_size_computes_as_an_int_does_in_python_and_in_c(size, other):
    formulas = [
        lambda x: (x + other - 1) // other * other,
        lambda x: -(-x // other),
        lambda x: (500 - x) % other + other // (x + 1),
        lambda x: (x > other) & (x != 7) | (x <= 3),
        lambda x: (other >= x) | (x == 999) | (x < 2) & (x >= 1),
    ]
    for formula in formulas:
        term = formula(SymbolicInt(Expression("m"))).term
        assert evaluate(term, {"m": size}) == as_c_would(term, size) == formula(size)
