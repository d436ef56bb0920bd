"""A plan that calls the installed CLBlast, instead of launching kernels itself."""

from dataclasses import dataclass

from clgemm_tuner.model.digest import record_text, unless_default
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.trial import Candidate, Value

STOCK = Candidate("stock", ())  # the library with no override
INDIRECT, DIRECT, THRESHOLD = "Xgemm", "XgemmDirect", "XGEMM_MIN_INDIRECT_SIZE"
DIRECT_FAMILY = "xgemm_direct_2"
BATCHED = ("gemmBatched", "gemmStridedBatched")
RANK_UPDATES = ("syrk", "syr2k", "herk", "her2k")  # these use Xgemm at every size


def kernel_of(family: str) -> str:
    """Return the name of CLBlast's kernel for a variant.

    CLBlast runs the direct kernel, which copies no operand, if m n k is below the threshold cubed.
    """
    return DIRECT if family == DIRECT_FAMILY else INDIRECT


@dataclass(frozen=True, kw_only=True)
class ClblastCall(Plan):
    """One call of GEMM, or of a routine that shares its parameters.

    The transposes of a GEMM are those of the column-major problem, whatever the layout.
    """

    launches: tuple[Launch, ...] = ()
    precision: int
    layout: str
    trans_a: str
    trans_b: str
    kernel: str
    parameters: tuple[tuple[str, Value], ...]  # the stock library has none
    routine: str = "gemm"  # as the C interface spells it, without the letter of the precision
    triangle: str = "lower"  # of a symmetric, Hermitian or triangular operand

    def key_text(self) -> str:
        return record_text(
            "ClblastCall",
            launches=self.launches,
            scratch=self.scratch,
            precision=self.precision,
            layout=self.layout,
            trans_a=self.trans_a,
            trans_b=self.trans_b,
            kernel=self.kernel,
            parameters=self.parameters,
            **unless_default("routine", self.routine, "gemm"),
            **unless_default("triangle", self.triangle, "lower"),
        )

    @property
    def needs_new_process(self) -> bool:
        """The stock library needs one, because CLBlast cannot undo an override."""
        return not self.parameters
