## Puts the products' residues together by the Chinese remainder theorem, and updates a block of C
## that starts at row `top` and column `left`. A work-item computes four results of one column.
##
## The weights are cut into limbs, so that every sum is exact. Only the last addition rounds, and so a
## result that a double can hold is exact.
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%namespace name="ozaki" file="/abc/ozaki.mako"/>\
<% quarter, names = padded_lines // 4, ("re", "im")[: element.parts] %>\
${gemm.define()}
${ozaki.define()}
<%def name="combine(level)">\
<% product = level.limbs(level.product) %>\
% for plane in range(level.planes):
    const int4 r${plane} = CONVERT_VECTOR(int, 4, *(__global const char4*)(planes + ${plane} * planes_stride));
% endfor
% for part, name in enumerate(names):
    {
      double4 residues, ${", ".join(f"limb{i} = 0" for i in range(len(product)))};
%   for modulus in level.moduli:
      residues = CONVERT_VECTOR(double, 4, ${f" {'+-'[part]} ".join(f"r{x}" for x in level.planes_of(modulus))});
      ${" ".join(f"limb{i} += residues * {x.hex()};" for i, x in enumerate(level.limbs(level.weights(modulus)[part])))}
%   endfor
      const double4 multiple = (limb0 * ${(1 / level.product).hex()} + ROUNDER) - ROUNDER;
      ${" ".join(f"limb{i} -= multiple * {x.hex()};" for i, x in enumerate(product))}
      double4 sum = limb0, before, lost = 0;
%   for i in range(1, len(product) - 1):
      before = sum, sum += limb${i}, lost += limb${i} - (sum - before);
%   endfor
      ${name} = sum + (lost + limb${len(product) - 1});
    }
% endfor
</%def>\
${shared.kernel(items)}
void ozaki_finish(const int rows, const int columns, const int top, const int left, const int matrix,
    __global const float4* restrict a_summaries, __global const float4* restrict b_summaries, __global const int* restrict chosen,
    __global const char* restrict planes, const long planes_ld, const long planes_stride,
    const number alpha, const number beta, ${gemm.destination()}) {
  const uint item = get_global_id(0);
  const int row = item / ${quarter} * ${padded_lines} + item % ${quarter}, column = get_group_id(1);
  if (!chosen[0] || row >= rows) return;
  planes += column * planes_ld + 4 * item;
  double4 ${", ".join(names)};
% for number, level in reversed(list(enumerate(levels))):
  ${"else " * (level != levels[-1])}${f"if (chosen[{number}]) " * (number > 0)}{
${combine(level)}\
  }
% endfor
  const int of_column = scaling_exponent(b_summaries[column], chosen);
  c += ${gemm.start("c", "(long)matrix")} + (left + column) * c_ld + top + row;
% for i in range(4):
  if (row + ${i * quarter} < rows) {
    const int exponent = -scaling_exponent(a_summaries[row + ${i * quarter}], chosen) - of_column;
    const number sum = (number)(${", ".join(f"(real)times_power_of_two({name}.s{i}, exponent)" for name in names)});
    ${gemm.update(1, f"c + {i * quarter}", "sum", f"top + row + {i * quarter}", "left + column", "(long)matrix")};
  }
% endfor
}
