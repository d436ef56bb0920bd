<%! import numpy %>\
## What each reduction computes. An item starts a `tally` as `empty`, and `take`s vectors into it.
## It `settle`s that as a `partial`, of at most four reals. Partials `join`, and the last is `conclude`d.
<%namespace name="arithmetic" file="arithmetic.mako"/>

<%def name="define(*widths)">\
typedef ${{"dot": "stored", "iamax": "long"}.get(operation, "half" if element.is_narrowed else "real")} outcome;
${{"dot": dot, "asum": asum, "nrm2": nrm2, "iamax": iamax}[operation](sorted({1, *widths}))}\
</%def>

<%def name="store_real(value)">${f"vstore_half({value}, 0, result)" if element.is_narrowed else f"*result = {value}"}</%def>

<%def name="sum_of_parts(value, w)">${arithmetic.fold(value, w * element.parts, "{} + {}".format)}</%def>

<%def name="dot(widths)">\
typedef number partial;
% for w in widths:
typedef number${w} tally${w};
static inline tally${w} empty${w}(void) { return 0; }
static inline tally${w} take${w}(const tally${w} t, const long i, const number${w} x, const number${w} y) { return add_product${w}(t, x, y); }
static inline partial settle${w}(const tally${w} t) { return total${w}(t); }
% endfor
static inline partial join(const partial p, const partial q) { return p + q; }
static inline void conclude(const partial p, __global outcome* result) { store1(p, result); }
</%def>

<%def name="asum(widths)">\
typedef real partial;
% for w in widths:
typedef number${w} tally${w};
static inline tally${w} empty${w}(void) { return 0; }
static inline tally${w} take${w}(const tally${w} t, const long i, const number${w} x) { return t + fabs(x); }
static inline partial settle${w}(const tally${w} t) { return ${sum_of_parts("t", w)}; }
% endfor
static inline partial join(const partial p, const partial q) { return p + q; }
static inline void conclude(const partial p, __global outcome* result) { ${store_real("p")}; }
</%def>

## Blue's method (ACM TOMS 4, 1978): squares that would overflow or underflow are summed apart, scaled
## by a power of two. NaN lands among the medium ones.
<%def name="nrm2(widths)">\
<%
  limits = numpy.finfo(element.computed)
  def power(exponent):
      return f"0x1p{exponent}{'f' if element.c_name == 'float' else ''}"
  # A medium square leaves room to add 2^40 more.
  small, large = power(limits.minexp // 2), power(limits.maxexp // 2 - 21)
  up, down = -(limits.minexp // 2) + limits.nmant, limits.maxexp // 2 + 21
%>\
typedef ${arithmetic.reals(4)} partial;  // small, medium, large
% for w in widths:
typedef struct { number${w} small, medium, large; } tally${w};
static inline tally${w} empty${w}(void) { tally${w} t; t.small = t.medium = t.large = 0; return t; }
static inline tally${w} take${w}(tally${w} t, const long i, const number${w} x) {
  const number${w} size = fabs(x), none = 0;
  const number${w} small = (size < ${small} ? size : none) * ${power(up)};
  const number${w} medium = size < ${small} || size > ${large} ? none : size;
  const number${w} large = (size > ${large} ? size : none) * ${power(-down)};
  t.small += small * small, t.medium += medium * medium, t.large += large * large;
  return t;
}
static inline partial settle${w}(const tally${w} t) {
  return (partial)(${", ".join(capture(sum_of_parts, f"t.{x}", w) for x in ("small", "medium", "large"))}, 0);
}
% endfor
static inline partial join(const partial p, const partial q) { return p + q; }
static inline void conclude(const partial p, __global outcome* result) {
  real norm = sqrt(p.y);
  if (p.z > 0) norm = sqrt(p.z + p.y * ${power(-down)} * ${power(-down)}) * ${power(down)};
  else if (p.x > 0) norm = hypot(norm, sqrt(p.x) * ${power(-up)});
  ${store_real("norm")};
}
</%def>

## As in the reference BLAS, the first of equals wins, and NaN never does unless it is element 0.
<%def name="iamax(widths)">\
typedef struct { long index; real size; } partial;
static inline partial join(const partial p, const partial q) {
  return q.size > p.size || (q.size == p.size && q.index < p.index) ? q : p;
}
% for w in widths:
typedef partial tally${w};
static inline tally${w} empty${w}(void) { partial t = {0, -1}; return t; }
static inline tally${w} take${w}(tally${w} t, const long i, const number${w} x) {
  const ${arithmetic.reals(w)} sizes = ${"fabs(x.even) + fabs(x.odd)" if element.is_complex else "fabs(x)"};
  if (i == 0 && isnan(sizes${".s0" * (w > 1)})) t.size = INFINITY;
  if (${arithmetic.fold("(sizes > t.size)", w, "{} | {}".format)}) {
%   for l in range(w):
<% size = f"sizes.s{l:x}" if w > 1 else "sizes" %>\
    if (${size} > t.size) t.size = ${size}, t.index = i + ${l};
%   endfor
  }
  return t;
}
static inline partial settle${w}(const tally${w} t) { return t; }
% endfor
static inline void conclude(const partial p, __global outcome* result) { *result = p.index; }
</%def>
