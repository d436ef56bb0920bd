"""BLAS routines on PyOpenCL and NumPy arrays, which launch the tuned kernels from the database.

A call on PyOpenCL arrays does not block. It runs on `queue`, or by default on an operand's queue.
It waits for `wait_for` and for its operands' events, and adds one event to its output. NumPy
operands are copied to the device, and the result comes back as a NumPy array.
"""

from clgemm_tuner.blas import extras, level1, level2, level3, products
from clgemm_tuner.blas.caches import clear_cache
from clgemm_tuner.blas.explanation import explain
from clgemm_tuner.blas.extras import *  # noqa: F403
from clgemm_tuner.blas.level1 import *  # noqa: F403
from clgemm_tuner.blas.level2 import *  # noqa: F403
from clgemm_tuner.blas.level3 import *  # noqa: F403
from clgemm_tuner.blas.products import *  # noqa: F403
from clgemm_tuner.model.number_type import COMPLEX_INT8 as complex_int8

__all__ = ["clear_cache", "complex_int8", "explain"]
__all__ += extras.__all__
__all__ += level1.__all__
__all__ += level2.__all__
__all__ += level3.__all__
__all__ += products.__all__
