"""The routines of the native library, with their parameters in the order that BLAS gives them.

A parameter list follows from the operation's `Interface`: the layout, the letters, the sizes,
alpha, the inputs, beta and the outputs. Only the exceptions are written out here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from clgemm_tuner import catalog
from clgemm_tuner.model.interface import BATCH, Interface, OperandSpec

LETTERS = ("layout", "side", "uplo", "trans_a", "trans_b", "diag")
PRECISIONS = {"S": 32, "D": 64, "C": 3232, "Z": 6464, "H": 16}
_ALL, _REAL, _COMPLEX, _NO_HALF = "SDCZH", "SDH", "CZ", "SDCZ"
_PATCHES = "mode channels height width kernel_h kernel_w pad_h pad_w stride_h stride_w"
CONVOLUTION = (*_PATCHES.split(), "dilation_h", "dilation_w", "kernels")


@dataclass(frozen=True)
class EntryPoint:
    """One routine, in each of its `types`. `name` is CLBlast's for C++, such as Gemm.

    `clblast` and `host` name the functions in `native/` that run it, if that library has it.
    """

    name: str
    types: str
    operation: str
    parameters: tuple[str, ...] = ()  # an operand stands for its buffer, offset and step
    conjugated: str = ""  # the operand that is always conjugated
    clblast: str | None = "plain"
    host: str | None = "plain"
    real_scalars: tuple[str, ...] = ()
    implied_alpha: int = 1  # if the caller gives none

    @property
    def interface(self) -> Interface:
        return catalog.routine(self.operation).interface(catalog.form_of(self.operation))

    @property
    def operands(self) -> list[str]:
        """The parameters that are arrays or, in the generators of rotations, single numbers."""
        others = {*LETTERS, *CONVOLUTION, *self.sizes, "alpha", "beta", "alphas", "betas"}
        return [name for name in self.parameters if name not in others]

    @property
    def sizes(self) -> list[str]:
        return [size.name for size in catalog.routine(self.operation).sizes]

    def step_of(self, operand: str) -> str | None:
        """Return "inc" or "ld" if the caller gives one of them for the operand."""
        spec = self.interface.operands.get(operand)
        if not spec or spec.contiguous or spec.storage.form == "packed" or operand == "param":
            return None
        return {1: "inc", 2: "ld"}.get(spec.rank)

    @property
    def members(self) -> dict[str, str]:
        """The members of `blas_call` that are the same in every call, in C."""
        specs = self.interface.operands.values()
        is_hermitian = any(spec.storage.structure == "hermitian" for spec in specs)
        members = {"operation": f'"{self.operation}"', "family": _family(self.interface)}
        if is_hermitian:
            members["is_hermitian"] = "1"
        if BATCH.name in self.parameters:
            members["is_batched"] = "1"
        if "alpha" not in self.parameters:
            members["alpha"] = f"{{{self.implied_alpha}}}"
        return members


def entry_points() -> list[EntryPoint]:
    return [_completed(one) for one in (*_level_1(), *_levels_2_and_3(), *_extras())]


def _level_1() -> Iterator[EntryPoint]:
    yield from (_named(name, _ALL) for name in ("Swap", "Scal", "Copy", "Axpy"))
    yield _named("Dot", _REAL)
    yield EntryPoint("Dotu", _COMPLEX, "xdot")
    yield EntryPoint("Dotc", _COMPLEX, "xdot", conjugated="x")
    yield from (replace(_named(name, _ALL), clblast="real_result") for name in ("Nrm2", "Asum"))
    yield replace(_named("Sum", _ALL), host=None)
    for name in ("Amax", "Amin", "Max", "Min"):
        host = "plain" if name == "Amax" else None
        yield EntryPoint(name, _ALL, f"xi{name.lower()}", clblast="index", host=host)

    rot = EntryPoint("Rot", "SD", "xrot", ("n", "x", "y", "alpha", "beta"))
    rotg = EntryPoint("Rotg", "SD", "xrotg", ("a", "b", "c", "s"), clblast="rotg", host="rotg")
    rotmg = ("d1", "d2", "x1", "y1", "param")
    yield from (rot, rotg, EntryPoint("Rotm", "SD", "xrotm", ("n", "x", "y", "param")))
    yield EntryPoint("Rotmg", "SD", "xrotmg", rotmg, clblast="rotmg", host="rotmg")

    # CLBlast lacks these.
    real, dot = ("alpha", "beta"), ("x", "y", "result")
    yield replace(rot, types=_COMPLEX, clblast=None, real_scalars=real)
    yield replace(rotg, types=_COMPLEX, clblast=None)
    yield EntryPoint("Scal", _COMPLEX, "xscal", clblast=None, host="real_scal", real_scalars=real)
    yield EntryPoint("Sdsdot", "S", "xdot", ("n", "alpha", *dot), clblast=None, host="dsdot")
    yield EntryPoint("Dsdot", "S", "xdot", clblast=None, host="dsdot", implied_alpha=0)


def _levels_2_and_3() -> Iterator[EntryPoint]:
    for types, names in (
        (_ALL, "Gemv Gbmv Trmv Tbmv Tpmv Gemm Symm Syrk Syr2k Trmm"),
        (_NO_HALF, "Trsv Tbsv Tpsv Trsm"),
        (_REAL, "Symv Sbmv Spmv Ger Syr Spr Syr2 Spr2"),
        (_COMPLEX, "Hemv Hbmv Hpmv Her Hpr Her2 Hpr2 Hemm Herk Her2k"),
    ):
        yield from (_named(name, types) for name in names.split())
    yield EntryPoint("Geru", _COMPLEX, "xger")
    yield EntryPoint("Gerc", _COMPLEX, "xger", conjugated="y")


def _extras() -> Iterator[EntryPoint]:
    patches, gemm = " ".join(CONVOLUTION[:-1]), "layout trans_a trans_b m n k"
    for name, types, operation, parameters, function in (
        ("Had", _ALL, "xhad", "", "plain"),
        ("Omatcopy", _ALL, "copy", "layout trans_a m n alpha a b", "plain"),
        ("Im2col", _ALL, "xim2col", f"{patches} image columns", "convolution"),
        ("Col2im", _ALL, "xcol2im", f"{patches} columns image", "convolution"),
        (
            "Convgemm",
            _REAL,
            "xconvgemm",
            f"{patches} kernels batch image weights out",
            "convolution",
        ),
        ("AxpyBatched", _ALL, "xaxpybatched", "n alphas x y batch", "with_offsets"),
        ("GemmBatched", _ALL, "xgemmbatched", f"{gemm} alphas a b betas c batch", "with_offsets"),
        ("GemmStridedBatched", _ALL, "xgemm", f"{gemm} alpha a b beta c batch", "plain"),
    ):
        yield EntryPoint(
            name, types, operation, (*parameters.split(),), clblast=function, host=None
        )


def _named(name: str, types: str) -> EntryPoint:
    return EntryPoint(name, types, f"x{name.lower()}")


def _completed(entry: EntryPoint) -> EntryPoint:
    """Return the entry point with what its interface says, unless that is written out."""
    interface = entry.interface
    specs, scalars = interface.operands.values(), interface.scalars
    parameters = (
        *["layout"] * any(map(_is_matrix, specs)),
        *interface.letters,
        *(size for size in entry.sizes if size != BATCH.name),
        *["alpha"] * ("alpha" in scalars),
        *(spec.name for spec in specs if not spec.is_output),
        *["beta"] * ("beta" in scalars),
        *(spec.name for spec in interface.outputs),
    )
    real_scalars = entry.real_scalars or interface.real_scalars
    return replace(entry, parameters=entry.parameters or parameters, real_scalars=real_scalars)


def _is_matrix(spec: OperandSpec) -> bool:
    return len(spec.shape) - spec.is_batched == 2 and not spec.contiguous


def _family(interface: Interface) -> str:
    """Return the `blas_family` of `native/blas/call.h`."""
    *inputs, output = interface.operands.values()
    takes_matrix = any(map(_is_matrix, inputs))
    if not _is_matrix(output):
        return "BLAS_TIMES_VECTOR" if takes_matrix else "BLAS_ON_VECTORS"
    if not takes_matrix:
        return "BLAS_OUTER_PRODUCT"
    if interface.side:
        return "BLAS_SIDED"
    if output.storage.uplo:
        return "BLAS_RANK_UPDATE"
    return "BLAS_PRODUCT" if inputs[1:] else "BLAS_MATRIX_COPY"
