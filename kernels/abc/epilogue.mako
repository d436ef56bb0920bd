## The functions of a GEMM's `epilogue`. The bias has the type `addend`, and may have any strides,
## including 0.
<%namespace name="storage" file="/common/storage.mako"/>
<%namespace name="shared" file="/common/shared.mako"/>
<%! from clgemm_tuner.tuners.abc.moduli import PLANE_MODULI, Reciprocal %>

<%def name="arguments()">\
% if epilogue.bias:
,
    const ${shared.operand("bias", "inc", "ld", "stride", qualifier="restrict", type="addend")}\
% endif
% for name in epilogue.scales:
,
    const ${shared.operand(name, "inc", "stride", qualifier="restrict", type="float")}\
% endfor
% if epilogue.reduced:
, const int first_plane\
% endif
</%def>

<%def name="define(widths, aligned)">\
% if epilogue.bias:
typedef ${storage.c_name(epilogue.bias)} addend;
% endif
% if epilogue.reduced:
// Each modulus, with the factor, the addend and the shift that give a rounded quotient.
__constant int4 moduli[] = {${", ".join(f"(int4)({x.modulus}, {x.factor}, {1 << x.shift - 33}, {x.shift - 32})" for x in map(Reciprocal, PLANE_MODULI))}};
% endif
% for w in sorted({1, *widths}):
%   if epilogue.reduced:
<% ints = f"int{w}" if w > 1 else "int" %>\
static inline number${w} reduced${w}(const number${w} x, const int4 modulus) {
  const ${ints} sum = as_${ints}(x), quotient = mad_hi(sum, (${ints})(modulus.y), (${ints})(modulus.z)) >> modulus.w;
  return as_u${ints}(sum - quotient * modulus.x);
}
%   endif
%   if epilogue.scales:
static inline number${w} scales${w}(__global const float* p, const long inc) {
%     if w > 1 and not aligned:
  if (inc == 1) return get${w}(p);
%     endif
  return (number${w})(${", ".join(f"p[{index} * inc]" for index in range(w))});
}
%   endif
%   if epilogue.bias:
static inline number${w} bias${w}(__global const addend* p, const long inc) {
%     if w == 1:
  return ${storage.read(epilogue.bias, 1, True)};
%     else:
%       if not aligned:
  if (inc == 1) return ${storage.read(epilogue.bias, w, False)};
  if (inc == 0) return (number${w})(${", ".join(["bias1(p, 0)"] * w)});
%       endif
  return (number${w})(${", ".join(f"bias1(p + {index} * inc, 0)" for index in range(w))});
%     endif
}
%   endif
%   if epilogue.activation:
static inline number${w} activated${w}(const number${w} x) {
${activation(w)}\
}
%   endif
% endfor
</%def>

<%def name="activation(w)">\
<% lanes, suffix = w if w > 1 else "", "f" * (element.c_name == "float") %>\
% if element.is_integer:
  return as_int${lanes}(x) < 0 ? (number${w})(0) : x;
% elif epilogue.activation == "relu":
  return x < (real)0 ? (number${w})(0) : x;  // unlike fmax, this keeps NaN
% elif epilogue.activation == "silu":
  return x / ((real)1 + exp(-x));
% else:
  // x (1 + tanh u) / 2 is x / (1 + exp(-2u)), in which nothing cancels.
  return x / ((real)1 + exp(x * (-1.5957691216057308${suffix} - 0.07135481627260025${suffix} * x * x)));
% endif
</%def>
