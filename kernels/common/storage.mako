## Loads and stores for each number type. They convert between `w` elements at `p` and a vector of
## numbers. With `whole`, `p` is aligned to all `w` elements.

<%def name="c_name(type)" buffered="True">\
${{"half": "half", "bfloat16": "ushort", "int8": "char", "complex_int8": "char2", "e4m3": "uchar", "e5m2": "uchar"}.get(type, "number")}\
</%def>

<%def name="read(type, w, whole)" buffered="True">\
<%
  lanes = w * element.parts if w * element.parts > 1 else ""

  def widened(part, to):
      if not lanes:
          return f"({to})*(__global const {part}*)p"
      raw = f"*(__global const {part}{lanes}*)p" if whole else f"LOAD_VECTOR(__global, {part}, {lanes}, p)"
      return f"CONVERT_VECTOR({to}, {lanes}, {raw})"
%>\
% if type == "half":
${"LOAD_HALF(p)" if w == 1 else f"widened_halves{w}(*(__global const ushort{w}*)p)" if whole else f"LOAD_HALVES({w}, p)"}\
% elif type == "bfloat16":
as_float${lanes}(${widened("ushort", "uint")} << 16)\
% elif type in ("e4m3", "e5m2"):
from_${type}_${w}(${widened("uchar", "int")})\
% elif type.endswith("int8"):
${widened("char", element.c_name)}\
% else:
get${w}(p)\
% endif
</%def>

## The function that `read` calls for an fp8 type. No step makes a subnormal float, which a device may
## flush to 0. e4m3 has no infinity, and only its largest magnitude is NaN.
<%def name="define_float8(type, w)">\
<%
  lanes = w if w > 1 else ""
  digits, bias, first_special = {"e4m3": (3, 7, 0x7f), "e5m2": (2, 15, 0x7c)}[type]
  converted = f"CONVERT_VECTOR(float, {w}, magnitude)" if w > 1 else "(float)magnitude"
%>\
static inline float${lanes} from_${type}_${w}(const int${lanes} bits) {
  const int${lanes} magnitude = bits & 0x7f, shifted = magnitude << ${23 - digits};
  const int${lanes} normal = magnitude < ${first_special} ? shifted + (${127 - bias} << 23) : shifted | 0x7f800000;
  const int${lanes} subnormal = as_int${lanes}(${converted} * 0x1p${1 - bias - digits}f);
  return as_float${lanes}(as_uint${lanes}(magnitude < ${1 << digits} ? subnormal : normal) | as_uint${lanes}(bits & 0x80) << 24);
}
</%def>

## Stores `v`, rounded to the nearest value with ties to even.
<%def name="write(type, w, whole)" buffered="True">\
<% lanes = w if w > 1 else "" %>\
% if type == "half" and whole and w > 1:
## This goes through registers, because NVIDIA's vstorea_half writes a wide vector in pieces.
ushort${lanes} bits;
  vstorea_half${lanes}(v, 0, (half*)&bits);
  *(__global ushort${lanes}*)p = bits\
% elif type == "half":
${"STORE_HALF(v, p)" if w == 1 else f"STORE_HALVES({w}, v, p)"}\
% elif type == "bfloat16" and w == 1:
*p = (ushort)(${bfloat16_bits("v", "")} >> 16)\
% elif type == "int8" and w == 1:
*p = (char)v\
% elif type in ("bfloat16", "int8"):
<% name, value = c_name(type), "v" if type == "int8" else f"{bfloat16_bits('v', w)} >> 16" %>\
const ${name}${w} bits = CONVERT_VECTOR(${name}, ${w}, ${value});
  ${f"*(__global {name}{w}*)p = bits" if whole else f"STORE_VECTOR(__global, {name}, {w}, bits, p)"}\
% else:
put${w}(v, p)\
% endif
</%def>

## The upper half of these bits is the nearest bfloat16. Rounding a NaN must not carry into its sign
## or exponent.
<%def name="bfloat16_bits(value, lanes)" buffered="True">\
(${value} != ${value} ? (uint${lanes})(0x7fc00000) : as_uint${lanes}(${value}) + 0x7fff + (as_uint${lanes}(${value}) >> 16 & 1))\
</%def>

## A type that copies `size` bytes without converting them.
<%def name="bits(size)" buffered="True">${{1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}[size]}</%def>
