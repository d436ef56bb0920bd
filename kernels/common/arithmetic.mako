## Real, complex and integer arithmetic for every variant. It defines these types from `element`:
##
##   stored    an element of an input
##   written   an element of the output
##   number    an element during the computation; half is widened to float, and needs no extension
##   real      one part of a number; a complex number is two of them, with the real part first
##   number4   a vector of four numbers, and likewise for each width
##
## A function's name ends with the width of its vectors: `load4` reads a `number4`.
<%namespace name="builtins" file="/common/inline_builtins.mako"/>
<%namespace name="storage" file="/common/storage.mako"/>

<%def name="reals(count)" buffered="True">${element.c_name}${count if count > 1 else ""}</%def>

## Selects the elements of a vector that have these indices.
<%def name="pick(value, width, indices)" buffered="True">\
<% parts = element.parts; lanes = "".join([f"{index * parts + part:x}" for index in indices for part in range(parts)]) %>\
${value}${f".s{lanes}" if width > 1 else ""}\
</%def>

## What the names of the functions that read an input end with: `load4_b` if B has its own type.
<%def name="of(operand)" buffered="True">${"_b" if operand == "b" and element.b_type else ""}</%def>

## The types of the inputs, by those endings.
<%def name="input_types()"><% return dict(zip((of("a"), of("b")), element.inputs)) %></%def>

<%def name="lane(value, width, index)" buffered="True">${pick(value, width, [index])}</%def>

## With `aligned`, `load` and `store` accept only pointers that are aligned to a whole vector.
<%def name="define(*widths, aligned=False)">\
% if element.extension:
#pragma OPENCL EXTENSION ${element.extension} : enable
% endif
${builtins.define()}\
typedef ${element.c_name} real;
typedef ${reals(element.parts)} number;
typedef ${storage.c_name(element.a_type)} stored;
typedef ${storage.c_name(element.c_type)} written;
static inline bool equals(const number x, const real y) { return ${"x.x == y && x.y == 0" if element.is_complex else "x == y"}; }
% for width in sorted({1, *widths}):

typedef ${reals(width * element.parts)} number${width};
${memory(width, aligned)}\
${(complex_products if element.is_complex else real_products)(width)}\
${derived(width)}\
% endfor
</%def>

## `get` and `put` access scratch buffers, which hold numbers. Without `aligned`, they need only the
## alignment of a real.
<%def name="memory(w, aligned)">\
<%
  lanes = w * element.parts
  whole = aligned or w == 1
%>\
% if aligned and w > 1 and "half" in (element.a_type, element.c_type):
// The vector goes through registers, because NVIDIA's vloada_half reads a wide one in pieces.
static inline number${w} widened_halves${w}(const ushort${w} bits) { return vloada_half${w}(0, (const half*)&bits); }
% endif
static inline number${w} get${w}(__global const number* p) {
  return ${f"*(__global const number{w}*)p" if whole else f"LOAD_VECTOR(__global, {element.c_name}, {lanes}, p)"};
}
static inline void put${w}(const number${w} v, __global number* p) {
  ${f"*(__global number{w}*)p = v" if whole else f"STORE_VECTOR(__global, {element.c_name}, {lanes}, v, p)"};
}
% for ending, type in input_types().items():
%   if type in ("e4m3", "e5m2"):
${storage.define_float8(type, w)}\
%   endif
static inline number${w} load${w}${ending}(__global const stored* p) {
  return ${storage.read(type, w, whole)};
}
% endfor
static inline number${w} reload${w}(__global const written* p) {
  return ${storage.read(element.c_type, w, whole)};
}
static inline void store${w}(const number${w} v, __global written* p) {
  ${storage.write(element.c_type, w, whole)};
}
// From a vector with any stride. `p` is a whole number of vectors past the vector's `offset`.
% for ending in input_types():
static inline __attribute__((always_inline)) number${w} gather${w}${ending}(__global const stored* p, const long inc, const long offset) {
  if (inc == 1${f" && offset % {w} == 0" if aligned else ""}) return load${w}${ending}(p);
  return (number${w})(${", ".join(f"load1{ending}(p + {index} * inc)" for index in range(w))});
}
% endfor
</%def>

## `scaled` and `add_times` multiply all elements by one scalar. `add_product` multiplies element by
## element.
<%def name="real_products(w)">\
static inline number${w} conjugated${w}(const number${w} v, const int wanted) { return v; }
static inline number${w} scaled${w}(const number${w} v, const number s) { return v * s; }
static inline number${w} add_times${w}(const number${w} sum, const number${w} v, const number s) { return sum + v * s; }
static inline number${w} add_product${w}(const number${w} sum, const number${w} u, const number${w} v) { return sum + u * v; }
</%def>

<%def name="complex_products(w)">\
<%
  def parts(first, second):
      return "".join(f"{2 * index + part:x}" for index in range(w) for part in (first, second))
  def pairs(pair):
      return f"(number{w})({', '.join([pair] * w)})"
%>\
static inline number${w} conjugated${w}(const number${w} v, const int wanted) {
  const number signs = (number)(1, wanted ? -1 : 1);
  return v * ${pairs("signs")};
}
static inline number${w} times_i${w}(const number${w} v) { return v.s${parts(1, 0)} * ${pairs("-1, 1")}; }
// A factor of 1 must change nothing, but the product would turn an infinity's other part to NaN.
static inline number${w} scaled${w}(const number${w} v, const number s) {
  return equals(s, 1) ? v : v * s.x + times_i${w}(v) * s.y;
}
static inline number${w} add_times${w}(const number${w} sum, const number${w} v, const number s) {
  return sum + v * s.x + times_i${w}(v) * s.y;
}
static inline number${w} add_product${w}(const number${w} sum, const number${w} u, const number${w} v) {
  return sum + u * v.s${parts(0, 0)} + times_i${w}(u) * v.s${parts(1, 1)};
}
</%def>

<%def name="derived(w)">\
// With beta = 0 the output is never read: it may hold NaN. If the two cases shared their product
// with alpha, NVIDIA's compiler would make all of the tiled GEMM 5% slower.
static inline number${w} blended${w}(__global const written* p, const number${w} sum, const number alpha, const number beta) {
  return !equals(beta, 0) ? add_times${w}(scaled${w}(reload${w}(p), beta), sum, alpha) : scaled${w}(sum, alpha);
}
static inline void update${w}(__global written* p, const number${w} sum, const number alpha, const number beta) {
  store${w}(blended${w}(p, sum, alpha, beta), p);
}
static inline number total${w}(const number${w} v) { return ${fold("v", w, "{} + {}".format)}; }
</%def>

## Combines the halves of a vector until one part of `count` is left.
<%def name="fold(value, count, join)" buffered="True">\
<%
  while count > 1:
      value, count = f"({join(f'{value}.lo', f'{value}.hi')})", count // 2
%>${value}\
</%def>

## Deals the elements of the `count` vectors `t0_0`, `t0_1` and so on out to as many new vectors, in
## turn. The body is called with each new vector. Each round separates the even elements from the odd
## ones.
<%def name="deinterleave(count, width)">\
<% rounds = count.bit_length() - 1 %>\
% for r in range(rounds):
%   for l in range(count):
<%
  odd, pair = divmod(l, count // 2)
  halves = (pick(f"t{r}_{2 * pair + side}", width, range(odd, width, 2)) for side in (0, 1))
  lanes = (str(index * element.parts + part) for index in range(odd, 2 * width, 2) for part in range(element.parts))
%>\
      const number${width} t${r + 1}_${l} = SHUFFLE((t${r}_${2 * pair}, t${r}_${2 * pair + 1}, ${", ".join(lanes)}), (number${width})(${", ".join(halves)}));
%   endfor
% endfor
% for index in range(count):
${caller.body(index, f"t{rounds}_{index}")}\
% endfor
</%def>

## Transposes those vectors, which are `lines` lines of `width` elements. The body is called with the
## vector that holds element `index` of every line.
<%def name="transpose(lines, width)">\
<% dealt = [] %>\
<%call expr="deinterleave(lines, width)" args="_, vector"><% dealt.append(vector) %></%call>\
% for index in range(width):
<% places = [l * (width // lines) + index // lines for l in range(lines)] %>\
${caller.body(index, pick(dealt[index % lines], width, places))}\
% endfor
</%def>
