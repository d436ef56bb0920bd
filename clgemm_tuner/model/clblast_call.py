"""A plan that leaves the launches to the installed CLBlast."""

from dataclasses import dataclass

from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.trial import Candidate, Value

STOCK = Candidate("stock", ())  # the library with no override
INDIRECT, DIRECT, THRESHOLD = "Xgemm", "XgemmDirect", "XGEMM_MIN_INDIRECT_SIZE"
DIRECT_FAMILY = "xgemm_direct_2"


def kernel_of(family: str) -> str:
    """Below the threshold's cube CLBlast runs the direct one, which copies no operand."""
    return DIRECT if family == DIRECT_FAMILY else INDIRECT


@dataclass(frozen=True, kw_only=True)
class ClblastCall(Plan):
    """One GEMM. The transposes are those of the column-major problem, whatever the layout."""

    launches: tuple[Launch, ...] = ()
    precision: int
    layout: str
    trans_a: str
    trans_b: str
    kernel: str
    parameters: tuple[tuple[str, Value], ...]  # the stock library has none

    @property
    def needs_new_process(self) -> bool:
        """CLBlast has no call that undoes an override."""
        return not self.parameters
