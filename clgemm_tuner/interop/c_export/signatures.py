"""Spells an entry point's name and parameters as each of the four interfaces does."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from clgemm_tuner.interop.c_export.entry_points import CONVOLUTION, LETTERS, PRECISIONS, EntryPoint

_REAL_LETTER = {"C": "S", "Z": "D"}
_REAL_TYPES = {"S": "float", "D": "double", "C": "float", "Z": "double", "H": "cl_half"}
_ENUMS = dict(
    zip(LETTERS, ("Layout", "Side", "Triangle", "Transpose", "Transpose", "Diagonal"), strict=True)
) | {"mode": "KernelMode"}
# For each of Fortran's letters, its values and the first of their numbers in native/blas/call.h.
_FORTRAN_LETTERS = {
    "side": '"LR", BLAS_LEFT',
    "uplo": '"UL", BLAS_UPPER',
    "trans_a": '"NTC", BLAS_NO_TRANS',
    "trans_b": '"NTC", BLAS_NO_TRANS',
    "diag": '"NU", BLAS_NON_UNIT',
}


@dataclass(frozen=True)
class Parameter:
    """`member` is what it sets in a `blas_call`, to the C expression `value`."""

    name: str
    type: str
    member: str
    value: str
    cpp_type: str = ""  # if CLBlast's C++ interface has another one
    from_cpp: str = "{}"  # the format that converts it from that type


@dataclass
class Function:
    entry: EntryPoint
    letter: str
    name: str = ""
    parameters: list[Parameter] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)  # in the order of `blas_call.operands`

    @property
    def is_complex(self) -> bool:
        return self.letter in _REAL_LETTER

    @property
    def real_type(self) -> str:
        return _REAL_TYPES[self.letter]

    def has_complex(self, scalar: str) -> bool:
        return self.is_complex and scalar not in self.entry.real_scalars

    def declared(self, in_cpp: bool = False) -> str:
        types = ((in_cpp and one.cpp_type) or one.type for one in self.parameters)
        return ", ".join(f"{x} {one.name}" for x, one in zip(types, self.parameters, strict=True))

    @property
    def initializers(self) -> str:
        """The members of its `blas_call`."""
        members = {"precision": str(PRECISIONS[self.letter]), **self.entry.members}
        for i, name in enumerate(self.operands):
            members[f"operands[{i}].name"] = f'"{name}"'
            if name == self.entry.conjugated:
                members[f"operands[{i}].is_conjugated"] = "1"
            if name == "param":
                members[f"operands[{i}].step"] = "1"
        members |= {one.member: one.value for one in self.parameters if one.member}
        return ", ".join(f".{member} = {value}" for member, value in members.items())

    def _member_of(self, operand: str) -> str:
        return f"operands[{self.operands.index(operand)}]"


class ClblastFunction(Function):
    """A function of CLBlast's C interface, and its template in C++."""

    def __init__(self, entry: EntryPoint, letter: str) -> None:
        names = list(entry.parameters)
        if "result" in names:  # it comes first here
            names.insert(1, names.pop())
        super().__init__(entry, letter, operands=[x for x in names if x in entry.operands])
        self.parameters = [one for name in names for one in self._parameters(name)]
        prefix = f"i{letter}" if entry.clblast == "index" else letter
        if self.is_complex and entry.name in ("Nrm2", "Asum", "Sum"):
            prefix = _REAL_LETTER[letter] + letter.lower()
        self.name = f"CLBlast{prefix}{entry.name[0].lower()}{entry.name[1:]}"

    @property
    def template_arguments(self) -> str:
        """The types of its scalars or, if it has none, that of its operands."""
        scalars = [x for x in ("alpha", "beta") if x in self.entry.parameters] or ["alpha"]
        return ", ".join(dict.fromkeys(map(self._cpp_type, scalars)))

    @property
    def shape_parameters(self) -> list[Parameter]:
        """Its parameters other than scalars and buffers, which `GemmTempBufferSize` takes."""
        return [x for x in self.parameters if x.name not in ("alpha", "beta", *self.operands)]

    def _cpp_type(self, scalar: str) -> str:
        return f"std::complex<{self.real_type}>" if self.has_complex(scalar) else self.real_type

    def _parameters(self, name: str) -> Iterator[Parameter]:
        member = f"convolution.{name}" if name in CONVOLUTION else name
        if name in _ENUMS:
            enum = f"CLBlast{_ENUMS[name]}"
            yield Parameter(name, enum, member, f"(int){name}", _ENUMS[name], f"{enum}({{}})")
        elif name in self.operands:
            yield from self._operand(name)
        elif name.removesuffix("s") in ("alpha", "beta"):
            yield self._scalar(name)
        else:
            yield _size(name, member)

    def _scalar(self, name: str) -> Parameter:
        is_complex, cpp = self.has_complex(name), self._cpp_type(name)
        own = f"cl_{self.real_type}2" if is_complex else self.real_type
        if name.endswith("s"):
            cast = f"reinterpret_cast<const {own} *>({{}})"
            return Parameter(name, f"const {own} *", name, name, f"const {cpp} *", cast)
        if is_complex:
            return Parameter(name, own, name, f"{{{name}.s[0], {name}.s[1]}}", cpp, "pair({})")
        return Parameter(
            name, own, name, f"{{from_half({name})}}" if own == "cl_half" else f"{{{name}}}"
        )

    def _operand(self, name: str) -> Iterator[Parameter]:
        member, step = self._member_of(name), self.entry.step_of(name)
        yield Parameter(name, "cl_mem", f"{member}.memory", name)
        if has_offsets := self.entry.clblast == "with_offsets":
            offsets = f"{name}_offsets"
            yield Parameter(offsets, "const size_t *", f"{member}.offsets", offsets)
        else:
            yield _size(f"{name}_offset", f"{member}.offset")
        if step:
            yield _size(f"{name}_{step}", f"{member}.step")
        if step and "batch" in self.entry.parameters and not has_offsets:
            yield _size(f"{name}_stride", f"{member}.stride")


def _size(name: str, member: str) -> Parameter:
    return Parameter(name, "size_t", member, f"(long long){name}")


class HostFunction(Function):
    """A function of CBLAS or, if `is_fortran`, of the Fortran BLAS."""

    def __init__(self, entry: EntryPoint, letter: str, is_fortran: bool) -> None:
        super().__init__(entry, letter, operands=entry.operands)
        self.is_fortran, self.is_index = is_fortran, entry.clblast == "index"
        # CBLAS gives a complex result through a pointer, and all other results are returned.
        has_pointer = not is_fortran and entry.operation == "xdot" and self.is_complex
        self.returns = "result" in self.operands and not has_pointer
        left_out = {"layout" if is_fortran else "", "result" if self.returns else ""}
        names = (name for name in entry.parameters if name not in left_out)
        self.parameters = [one for name in names for one in self._parameters(name)]
        stem = self._stem()
        self.name = f"{stem}_" if is_fortran else f"cblas_{stem}{'_sub' * has_pointer}"

    @property
    def result_type(self) -> str:
        """The type of the variable to which the device's result is copied."""
        if self.is_index or self.entry.host == "dsdot":
            return "long long" if self.is_index else "double"
        return self.real_type + " _Complex" * (self.is_complex and self.entry.operation == "xdot")

    @property
    def return_type(self) -> str:
        if self.is_index:
            return "int" if self.is_fortran else "size_t"
        if not self.returns:
            return "void"
        return "float" if self.entry.name == "Sdsdot" else self.result_type

    @property
    def letter_count(self) -> int:
        """How many lengths of strings a Fortran function takes after its other arguments."""
        return self.is_fortran * sum(one.name in LETTERS for one in self.parameters)

    def _stem(self) -> str:
        name, letter = self.entry.name.lower(), self.letter.lower()
        if self.entry.host == "dsdot" or self.is_index:
            return f"i{letter}{name}" if self.is_index else name
        real = _REAL_LETTER.get(self.letter, "").lower()
        if name in ("nrm2", "asum"):
            return f"{real}{letter}{name}"
        return f"{letter}{real * (name == 'rot' or self.entry.host == 'real_scal')}{name}"

    def _number(self, name: str, type: str, member: str) -> Parameter:
        if self.is_fortran:
            return Parameter(name, f"const {type} *", member, f"*{name}")
        return Parameter(name, type, member, name)

    def _parameters(self, name: str) -> Iterator[Parameter]:
        real = self.real_type
        if name in _FORTRAN_LETTERS and self.is_fortran:
            yield Parameter(
                name, "const char *", name, f"from_letter({name}, {_FORTRAN_LETTERS[name]})"
            )
        elif name in ("alpha", "beta") and self.has_complex(name):
            yield Parameter(name, f"const {real} *", name, f"{{{name}[0], {name}[1]}}")
        elif name in ("alpha", "beta"):
            yield self._number(name, real, f"{name}[0]")
        elif name not in self.operands:
            yield self._number(name, "int", name)
        elif name == "result":  # it may be an element of an input, so it is written last
            yield Parameter(name, "void *", "", "")
        elif name == "y1" and not self.is_fortran:  # the one operand that is passed by value
            yield Parameter("y1_value", real, f"{self._member_of(name)}.memory", "&y1_value")
        else:
            yield Parameter(name, "void *", f"{self._member_of(name)}.memory", name)
            if step := self.entry.step_of(name):
                yield self._number(f"{name}_{step}", "int", f"{self._member_of(name)}.step")
