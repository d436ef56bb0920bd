"""The keys of the journal. Every hash in this file is the one that release 0.1.0 computes."""

import enum
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pytest

from clgemm_tuner.model.clblast_call import ClblastCall
from clgemm_tuner.model.digest import digest, record_text, unless_default
from clgemm_tuner.model.expression import Expression, is_multiple, round_up
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Local, Plan, Scalar, Scratch
from clgemm_tuner.model.problem import Problem

N = Expression("n")
KERNEL = Kernel("fill", "a \"b\" 'c'\n\\ µ", ("-w",), "sm_90a", 1024)
ARGUMENTS = (Buffer("x"), Scalar("int32", N), Scalar("float32", b"\0\0\x80?"), Local(256))
LAUNCH = Launch(KERNEL, (round_up(N, 64), 1), (64, 1), ARGUMENTS, is_multiple(N, 4))
PLAN = Plan((LAUNCH,), (Scratch("s", N * 4),))
PROBLEM = Problem.of("xgemv", {"m": 64, "n": 32}, {"precision": 32, "trans_a": "T"})
CLBLAST_CALL = ClblastCall(
    precision=32, layout="col", trans_a="N", trans_b="T", kernel="Xgemm", parameters=(("KWG", 32),)
)
PLAIN = (None, True, 1, -0.5, 1e-7, 2 + 1j, "a", b"b", (), (1,), [], [1, (2, 3)])


@pytest.mark.parametrize(
    ("parts", "key"),
    [
        ([PLAN], "1844840023ceeb368f1f31819f3f693dcbc43869cc7c761766e24d3d1480cfd0"),
        ([PROBLEM], "cbb28149c89e61559593054ffb2242c2f1acc0035df89cc6d484aa6e7e2afd7f"),
        ([CLBLAST_CALL], "d1734f7af8fbaa77c77dda0c9fc791dcbb927fe03be2b0f0de48976814231d29"),
        (PLAIN, "6f7f9159bbb2346274e8d26997b2fe53916e3c71dffc29cf183bfe6e29bb891a"),
    ],
)
def test_keys_are_those_of_the_first_release(parts, key):
    assert digest(*parts) == key


@pytest.mark.parametrize(
    "whole",
    [N, KERNEL, *ARGUMENTS, LAUNCH, *PLAN.scratch, PLAN, PROBLEM, CLBLAST_CALL],
    ids=lambda whole: type(whole).__name__,
)
def test_no_field_is_left_out_of_a_key(whole):
    for field in fields(whole):
        assert digest(replace(whole, **{field.name: "other"})) != digest(whole), field.name


def test_a_renamed_class_with_a_new_field_keeps_its_keys():
    @dataclass
    class LocalArray:
        length: int
        bank: int = 0

        def key_text(self):
            return record_text("Local", size=self.length, **unless_default("bank", self.bank, 0))

    assert digest(LocalArray(256)) == digest(Local(256)) != digest(LocalArray(256, bank=1))


def test_numpy_scalars_and_enums_count_as_their_values():
    word = enum.StrEnum("Word", {"A": "a"}).A
    scalars = np.int64(3), np.float32(0.5), np.float64(2), np.complex64(1j), np.True_, np.str_("a")
    assert digest(*scalars, word) == digest(3, 0.5, 2.0, 1j, True, "a", "a")


@pytest.mark.parametrize("unknown", [object(), {1}, {"a": 1}, Path("a"), np.zeros(2), len])
def test_data_without_a_stable_text_is_refused(unknown):
    with pytest.raises(TypeError, match="cannot be part of a key"):
        digest([Local(unknown)])
