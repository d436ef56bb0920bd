"""GEMM in bfloat16 and int8 on x86 CPUs: the loops of `packed`, with dot products or with AMX."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Condition, Integer
from clgemm_tuner.model.naming import vendor_key
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.device_limits import with_working_prefetch
from ..common.x86 import AMX, VNNI
from .conditions import fits_int32_sums
from .epilogue import Epilogue
from .packed import REGISTER_CONSTRAINTS, Packed
from .tile import TileShape

_WORDS = 16  # in a vector, and in a row of a tile


class _PackedWords(Packed):
    lines_of_b = _WORDS
    triangles = ""  # level 3 has neither type

    @abstractmethod
    def feature(self, a_type: str) -> str:
        """Return the feature that it needs for bfloat16 or for int8."""

    @abstractmethod
    def good_configs(self, kc: int) -> Sequence[Config]:
        """Return the starting configurations, given the `kc` with which a packed line is 1 KiB."""

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        if not self.suits(device, problem):
            return []
        return self.good_configs(1024 // element_of(problem).size)

    def missing_feature(self, device: Device, problem: Problem) -> str | None:
        a_type = element_of(problem).a_type
        return None if self.suits(device, problem) else f"{self.name} instructions for {a_type}"

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return fits_int32_sums(problem)

    def suits(self, device: Device, problem: Problem) -> bool:
        a_type = element_of(problem).a_type
        return a_type in VNNI and self.feature(a_type) in device.features

    def sums_in_scratch(self, element: Element, epilogue: Epilogue) -> bool:
        return True

    def packed_size(self, element: Element) -> int:
        return element.size

    def packed_depth(self, element: Element, terms: Integer) -> Integer:
        """Return the template's `words_for`: an odd number of whole vectors."""
        vectors = (terms * element.size + 4 * _WORDS - 1) // (4 * _WORDS)
        return (vectors // 2 * 2 + 1) * _WORDS


class Vnni(_PackedWords):
    name = "vnni"
    optional_features = (*VNNI.values(), AMX)

    def feature(self, a_type: str) -> str:
        return VNNI[a_type]

    def gain(self, element: Element) -> float:
        return 4 // element.size

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Return False if the CPU has AMX, or for bfloat16 on Intel, where `packed` is faster."""
        is_intel = vendor_key(device.vendor, device.name) == "intel"
        if AMX in device.features or (is_intel and element_of(problem).a_type == "bfloat16"):
            return False
        return super().is_default(device, problem, start)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        space = Space(
            {
                "width": (_WORDS,),
                "vectors_m": (2, 3, 4),
                "nr": (4, 6, 8, 12),
                "unroll": (1, 2, 4),
                "prefetch_steps": (0, 8, 24),
                "prefetch_c": (0, 1),
                "mc": (96, 192, 384, 768),
                "nc": (256, 1024, 2048),
                "kc": (256, 512, 1024, 2048),
                "split": (1, 2, 4),
            },
            REGISTER_CONSTRAINTS | self.block_constraints(device, problem),
        )
        return with_working_prefetch(device, space)

    def good_configs(self, kc: int) -> Sequence[Config]:
        return [
            {"width": _WORDS, "vectors_m": vectors_m, "nr": nr, "unroll": 2, "prefetch_steps": 8}
            | {"prefetch_c": 1, "mc": mc, "nc": nc, "kc": depth, "split": 1}
            for mc, nc, depth in ((192, 2048, kc), (192, 1024, 2 * kc), (192, 256, kc // 2))
            for vectors_m, nr in ((4, 6), (3, 8))
        ]


class Amx(_PackedWords):
    name = "amx"
    optional_features = (AMX,)

    def feature(self, a_type: str) -> str:
        return AMX

    def gain(self, element: Element) -> float:
        return 16 // element.size

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        """Only the products of one instruction are added up before they join the running sum."""
        return replace(super().tile_shape(device, problem, config), presummed_terms=_WORDS)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        space = Space(
            {
                "width": (_WORDS,),
                "vectors_m": (2,),  # two by two tiles of C leave two each for A and B
                "nr": (2 * _WORDS,),
                "prefetch_steps": (0, 16, 32),
                "prefetch_c": (0, 1),
                "mc": (32, 64, 128, 256, 512),
                "nc": (128, 256, 512, 1024),
                "kc": (512, 1024, 2048, 4096),
                "split": (1, 2, 4),
            },
            self.block_constraints(device, problem),
        )
        return with_working_prefetch(device, space)

    def good_configs(self, kc: int) -> Sequence[Config]:
        return [
            {"width": _WORDS, "vectors_m": 2, "nr": 2 * _WORDS, "prefetch_steps": 16}
            | {"prefetch_c": 1, "mc": mc, "nc": nc, "kc": depth, "split": 1}
            for mc, nc, depth in ((128, 512, 2 * kc), (256, 1024, 2 * kc), (64, 256, 4 * kc))
        ]
