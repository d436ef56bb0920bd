## How each type lies in memory: `w` elements at `p`, as a vector of numbers. With `whole`, `p` is
## aligned to all of them.

<%def name="c_name(type)" buffered="True">\
${{"half": "half", "bfloat16": "ushort", "int8": "char", "complex_int8": "char2"}.get(type, "number")}\
</%def>

<%def name="read(type, w, whole)" buffered="True">\
<%
  lanes = w * element.parts if w * element.parts > 1 else ""

  def raw(part):
      return f"*(__global const {part}{lanes}*)p" if whole else f"vload{lanes}(0, (__global const {part}*)p)"
%>\
% if type == "half":
vload${"a" * (whole and w > 1)}_half${lanes}(0, p)\
% elif type == "bfloat16":
as_float${lanes}(convert_uint${lanes}(${raw("ushort")}) << 16)\
% elif type.endswith("int8"):
convert_${element.c_name}${lanes}(${raw("char")})\
% else:
get${w}(p)\
% endif
</%def>

## Rounds `v` to the nearest, and ties to even.
<%def name="write(type, w, whole)" buffered="True">\
<% lanes = w if w > 1 else "" %>\
% if type == "half" and whole and w > 1:
## By way of registers, since NVIDIA's own vstorea_half writes a wide vector in pieces.
ushort${lanes} bits;
  vstorea_half${lanes}(v, 0, (half*)&bits);
  *(__global ushort${lanes}*)p = bits\
% elif type == "half":
vstore_half${lanes}(v, 0, p)\
% elif type == "bfloat16":
const ushort${lanes} bits = convert_ushort${lanes}(${bfloat16_bits("v", lanes)} >> 16);
  ${f"*(__global ushort{lanes}*)p = bits" if whole else f"vstore{lanes}(bits, 0, p)"}\
% else:
put${w}(v, p)\
% endif
</%def>

## The nearest bfloat16 is the upper half of this. A NaN must not carry into its sign or exponent.
<%def name="bfloat16_bits(value, lanes)" buffered="True">\
(${value} != ${value} ? (uint${lanes})(0x7fc00000) : as_uint${lanes}(${value}) + 0x7fff + (as_uint${lanes}(${value}) >> 16 & 1))\
</%def>

## A type that moves `size` bytes as they are.
<%def name="bits(size)" buffered="True">${{1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}[size]}</%def>
