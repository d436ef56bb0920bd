"""The variants of CLBlast's GEMM, under the names that its tuner gives them.

Its tuner also has `xgemm_12`, the kernel with GEMMK=1. That one is left out, because every such
configuration breaks other routines. The kernel works on the transpose of C, but SYRK, SYR2K, HERK
and HER2K still skip the tiles of the untransposed triangle, and so leave their result unfinished.
"""

from collections.abc import Sequence

from clgemm_tuner.model.clblast_call import DIRECT_FAMILY, RANK_UPDATES, ClblastCall, kernel_of
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.device_limits import powers_of_two

_WIDTHS = (1, 2, 4, 8)
_GROUP_SIZES = ("MDIMC", "NDIMC", "MDIMA", "NDIMB")
_SWITCHES = ("STRM", "STRN", "SA", "SB")


def clblast_call(problem: Problem, family: str, config: Config) -> Plan:
    options = problem.options
    return ClblastCall(
        precision=int(options["precision"]),
        layout=str(options["layout"]),
        trans_a=str(options["trans_a"]),
        trans_b=str(options["trans_b"]),
        kernel=kernel_of(family),
        parameters=tuple(config.items()),
        routine=str(options.get("call", "gemm")),
        triangle=str(options.get("triangle", "lower")),
    )


class _Family(Variant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        return clblast_call(problem, self.name, config)


class IndirectGemm(_Family):
    """The kernel Xgemm with GEMMK=0.

    The batched routines pad k only to a multiple of KWG, and round it up to VWM for the kernel. So
    KREG must stay 1, and every VWM must divide every KWG.
    """

    name = "xgemm_2"

    def space(self, device: Device, problem: Problem) -> Space:
        most_local = device.local_bytes // element_of(problem).size
        return Space(
            {"GEMMK": (0,), "KREG": (1,), "KWG": (16, 32), "KWI": (2,)}
            | dict.fromkeys(("MWG", "NWG"), powers_of_two(16, 128))
            | dict.fromkeys(_GROUP_SIZES, (8, 16, 32))
            | dict.fromkeys(("VWM", "VWN"), _WIDTHS)
            | dict.fromkeys(_SWITCHES, (0, 1)),
            {
                "the work-group fits the device": lambda MDIMC, NDIMC: device.allows_work_group(
                    MDIMC, NDIMC
                ),
                "work-items sum whole vectors along m": lambda MWG, MDIMC, VWM: (
                    MWG % (MDIMC * VWM) == 0
                ),
                "work-items sum whole vectors along n": lambda NWG, NDIMC, VWN: (
                    NWG % (NDIMC * VWN) == 0
                ),
                "work-items load whole vectors of A": lambda MWG, MDIMA, VWM: (
                    MWG % (MDIMA * VWM) == 0
                ),
                "work-items load whole vectors of B": lambda NWG, NDIMB, VWN: (
                    NWG % (NDIMB * VWN) == 0
                ),
                "the work-items load A's slab in whole rounds": lambda KWG, MDIMC, NDIMC, MDIMA: (
                    KWG % (MDIMC * NDIMC // MDIMA) == 0
                ),
                "the work-items load B's slab in whole rounds": lambda KWG, MDIMC, NDIMC, NDIMB: (
                    KWG % (MDIMC * NDIMC // NDIMB) == 0
                ),
                "the slabs fit in local memory": lambda KWG, SA, MWG, SB, NWG: (
                    most_local >= KWG * (SA * MWG + SB * NWG)
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        group, width, switch = (8, 8, 0) if device.is_cpu else (16, 4, 1)
        return [
            {"GEMMK": 0, "KREG": 1, "KWG": 16, "KWI": 2, "MWG": 64, "NWG": 64}
            | dict.fromkeys(_GROUP_SIZES, group)
            | dict.fromkeys(("VWM", "VWN"), width)
            | dict.fromkeys(_SWITCHES, switch)
        ]


class DirectGemm(_Family):
    """The kernel XgemmDirect, which copies no operand. On a GPU it wins up to about 1024³."""

    name = DIRECT_FAMILY

    def applies_to(self, device: Device, problem: Problem) -> bool:
        return problem.options.get("call") not in RANK_UPDATES

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        most_local = device.local_bytes // element_of(problem).size
        return Space(
            {"WGD": powers_of_two(8, 64), "KWID": (2, 8, 16), "PADA": (0, 1), "PADB": (0, 1)}
            | dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), (8, 16, 32))
            | dict.fromkeys(("VWMD", "VWND"), _WIDTHS),
            {
                "the work-group fits the device": lambda MDIMCD, NDIMCD: device.allows_work_group(
                    MDIMCD, NDIMCD
                ),
                "unrolling ends with the slab": lambda WGD, KWID: WGD % KWID == 0,
                "work-items have whole vectors along m": lambda WGD, MDIMCD, MDIMAD, VWMD: (
                    WGD % (max(MDIMCD, MDIMAD) * VWMD) == 0
                ),
                "work-items have whole vectors along n": lambda WGD, NDIMCD, NDIMBD, VWND: (
                    WGD % (max(NDIMCD, NDIMBD) * VWND) == 0
                ),
                "loads take whole rounds": lambda WGD, MDIMCD, NDIMCD, MDIMAD, NDIMBD: (
                    WGD % (MDIMCD * NDIMCD // min(MDIMAD, NDIMBD)) == 0
                ),
                "the slabs fit in local memory": lambda WGD, PADA, PADB: (
                    most_local >= WGD * (2 * WGD + PADA + PADB)
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        groups = dict.fromkeys(("MDIMCD", "NDIMCD", "MDIMAD", "NDIMBD"), 8)
        return [{"WGD": 32, "KWID": 2, "PADA": 1, "PADB": 1, "VWMD": 2, "VWND": 2} | groups]
