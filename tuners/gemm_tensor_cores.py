"""When an untuned GEMM goes to the tensor cores."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, minimum
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Config

from .blas_call import BATCH, K, M, N
from .gemm_call import fills, is_half_inside, tile_count
from .gemm_variant import GemmVariant

# Whether they would repay their padding, their copies and their longer start.
_IS_WORTH_IT = (minimum(minimum(M, N), K) >= 16) & (minimum(M * N * BATCH, 1 << 30) * K >= 128**3)


class TensorCoreVariant(GemmVariant):
    """Its starts have the largest tiles first."""

    uses_tensor_cores = True

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        starts = self.kernel_starts(device, problem)
        own, *smaller = (
            (int(one["block_m"]), int(one["block_n"])) for one in starts[starts.index(start) :]
        )
        if not smaller:
            return _IS_WORTH_IT
        # One round that leaves some units idle is quicker than two.
        next_needs_two_rounds = tile_count(*smaller[0]) * BATCH >= device.compute_units + 1
        return _IS_WORTH_IT & (fills(device, *own) | (next_needs_two_rounds & is_half_inside(*own)))
