"""The formulations of CLBlast's GEMM, under the names that its tuner gives them."""

from collections.abc import Callable, Sequence
from typing import Any

from clgemm_tuner.model.clblast_call import DIRECT_FAMILY, ClblastCall, kernel_of
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import element_of
from .device_fit import powers_of_two

_WIDTHS = (1, 2, 4, 8)
_SWITCHES = ("STRM", "STRN", "SA", "SB")
# Beyond these a kernel spills its registers, and takes minutes to compile.
_MOST_SUMS, _MOST_UNROLLED = 256, 1024


def clblast_call(problem: Problem, family: str, config: Config) -> Plan:
    options = problem.options
    return ClblastCall(
        precision=int(options["precision"]),
        layout=str(options["layout"]),
        trans_a=str(options["trans_a"]),
        trans_b=str(options["trans_b"]),
        kernel=kernel_of(family),
        parameters=tuple(config.items()),
    )


class _Family(Variant):
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        return clblast_call(problem, self.name, config)


class ThroughLocalMemory(_Family):
    name = "xgemm_2"

    def space(self, device: Device, problem: Problem) -> Space:
        most_local = device.local_bytes // element_of(problem).size
        return Space(
            {"GEMMK": (0,), "KREG": (1,), "KWG": (16, 32), "KWI": (2,)}
            | _tiling(blocks=powers_of_two(16, 128), groups=(8, 16, 32))
            | dict.fromkeys(_SWITCHES, (0, 1)),
            {
                **_shared_constraints(device),
                "the items load A's slab in whole turns": lambda KWG, MDIMC, NDIMC, MDIMA: (
                    KWG % (MDIMC * NDIMC // MDIMA) == 0
                ),
                "the items load B's slab in whole turns": lambda KWG, MDIMC, NDIMC, NDIMB: (
                    KWG % (MDIMC * NDIMC // NDIMB) == 0
                ),
                "the slabs fit in local memory": lambda KWG, SA, MWG, SB, NWG: (
                    most_local >= KWG * (SA * MWG + SB * NWG)
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        shared = {"GEMMK": 0, "KREG": 1, "KWG": 16, "KWI": 2}
        if device.is_cpu:
            return [shared | _square(block=64, group=8, width=8) | dict.fromkeys(_SWITCHES, 0)]
        return [shared | _square(block=64, group=16, width=4) | dict.fromkeys(_SWITCHES, 1)]


class InRegisters(_Family):
    name = "xgemm_12"

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {"GEMMK": (1,), "KREG": powers_of_two(1, 16), "KWG": (1,), "KWI": (1,)}
            | _tiling(blocks=powers_of_two(8, 128), groups=powers_of_two(2, 32))
            | dict.fromkeys(_SWITCHES, (0,)),
            {
                **_shared_constraints(device),
                "MDIMA is MDIMC": lambda MDIMA, MDIMC: MDIMA == MDIMC,
                "NDIMB is NDIMC": lambda NDIMB, NDIMC: NDIMB == NDIMC,
                "KREG is whole vectors": lambda KREG, VWN: KREG % VWN == 0,
                # CLBlast's tuner allows others, since it launches the bare kernel. The library
                # rotates C but not the grid, and so writes beyond its buffers.
                "the tile is square": lambda MWG, NWG: MWG == NWG,
                "an item's sums fit in registers": lambda MWG, MDIMC, NWG, NDIMC: (
                    (MWG // MDIMC) * (NWG // NDIMC) <= _MOST_SUMS
                ),
                "the unrolled step is short": lambda MWG, MDIMC, VWM, NWG, NDIMC, KREG: (
                    (MWG // MDIMC // VWM) * (NWG // NDIMC) * KREG <= _MOST_UNROLLED
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        tiling = _square(32, 4, 4) if device.is_cpu else _square(64, 8, 4)
        return [{"GEMMK": 1, "KREG": 4, "KWG": 1, "KWI": 1} | tiling | dict.fromkeys(_SWITCHES, 0)]


class WithoutCopies(_Family):
    """On a GPU, up to about 1024³, the others lose more in copying than they gain."""

    name = DIRECT_FAMILY

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        most_local = device.local_bytes // element_of(problem).size
        return Space(
            {"WGD": powers_of_two(8, 64), "KWID": (2, 8, 16), "PADA": (0, 1), "PADB": (0, 1)}
            | dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), (8, 16, 32))
            | dict.fromkeys(("VWMD", "VWND"), _WIDTHS),
            {
                "the device holds the group": lambda MDIMCD, NDIMCD: device.holds_group(
                    MDIMCD, NDIMCD
                ),
                "unrolling ends with the slab": lambda WGD, KWID: WGD % KWID == 0,
                "items have whole vectors along m": lambda WGD, MDIMCD, MDIMAD, VWMD: (
                    WGD % (max(MDIMCD, MDIMAD) * VWMD) == 0
                ),
                "items have whole vectors along n": lambda WGD, NDIMCD, NDIMBD, VWND: (
                    WGD % (max(NDIMCD, NDIMBD) * VWND) == 0
                ),
                "loads take whole turns": lambda WGD, MDIMCD, NDIMCD, MDIMAD, NDIMBD: (
                    WGD % (MDIMCD * NDIMCD // min(MDIMAD, NDIMBD)) == 0
                ),
                "the slabs fit in local memory": lambda WGD, PADA, PADB: (
                    most_local >= WGD * (2 * WGD + PADA + PADB)
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        groups = dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), 8)
        return [{"WGD": 32, "KWID": 2, "PADA": 1, "PADB": 1, "VWMD": 2, "VWND": 2} | groups]


def _tiling(blocks: tuple[int, ...], groups: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return (
        dict.fromkeys(("MWG", "NWG"), blocks)
        | dict.fromkeys(("MDIMC", "NDIMC", "MDIMA", "NDIMB"), groups)
        | dict.fromkeys(("VWM", "VWN"), _WIDTHS)
    )


def _square(block: int, group: int, width: int) -> dict[str, int]:
    tiling = _tiling((block,), (group,))
    return {name: values[0] for name, values in tiling.items()} | {"VWM": width, "VWN": width}


def _shared_constraints(device: Device) -> dict[str, Callable[..., Any]]:
    return {
        "the device holds the group": lambda MDIMC, NDIMC: device.holds_group(MDIMC, NDIMC),
        "items sum whole vectors along m": lambda MWG, MDIMC, VWM: MWG % (MDIMC * VWM) == 0,
        "items sum whole vectors along n": lambda NWG, NDIMC, VWN: NWG % (NDIMC * VWN) == 0,
        "items load whole vectors of A": lambda MWG, MDIMA, VWM: MWG % (MDIMA * VWM) == 0,
        "items load whole vectors of B": lambda NWG, NDIMB, VWN: NWG % (NDIMB * VWN) == 0,
    }
