## GEMM for CPUs when m or n is very small. Packing would cost as much as the multiplication, so the
## long operand is read once, in place, for `few` lines of the short operand at a time.
##
## A work-group is one work-item, which computes `chunk` lines of the long operand. If those run
## along k, it takes `lines` of them at a time, as dot products. Otherwise it takes `lines` steps
## along k at a time, and keeps its accumulators in the cache.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%
  x, s = "ba" if short == "m" else "ab"
  along_k = {"a": a_along_k, "b": b_along_k}
  long_count, x_along_k, s_along_k = "n" if short == "m" else "m", along_k[x], along_k[s]
  of_x, of_s = arithmetic.of(x), arithmetic.of(s)
  s_step = "1" if s_along_k else f"{s}_ld"

  def deliver(w, sum, line, j):
      row, column = (f"first_short + {j}", line)[:: 1 if short == "m" else -1]
      return gemm.update(w, f"c + ({column}) * c_ld + {row}", sum, row, column)
%>\
${gemm.define(width)}
##
## Adds the steps of a long line from `first_step` on, one at a time, and stores the results.
<%def name="last_steps(so_far, line, first_step, line_stride, step_stride)">\
    #pragma nounroll
    for (int j = 0; j < MIN(${few}, ${short} - first_short); j++) {
      __global const stored* from_x = ${x} + (${line}) * ${line_stride};
      __global const stored* from_s = s0 + j * ${f"{s}_ld" if s_along_k else 1};
      number sum = ${so_far};
      #pragma nounroll
      for (int p = ${first_step}; p < k; p++)
        sum = add_times1(sum, conjugated1(load1${of_x}(from_x + p * ${step_stride}), ${x}_conjugate), conjugated1(load1${of_s}(from_s + p * ${s_step}), ${s}_conjugate));
      ${deliver(1, "sum", line, "j")};
    }
</%def>\
##
<%def name="add_steps(count)">\
% for u in range(count):
    const number ${", ".join(f"s{j}_{u} = conjugated1(load1{of_s}(s{j} + (p + {u}) * {s_step}), {s}_conjugate)" for j in range(few))};
% endfor
    #pragma nounroll
    for (int v = 0; v < vectors; v++) {
% for u in range(count):
      const number${width} x${u} = conjugated${width}(load${width}${of_x}(${x} + (p + ${u}) * ${x}_ld + begin + v * ${width}), ${x}_conjugate);
% endfor
% for j in range(few):
      number${width} sum${j} = sums[v][${j}];
%   for u in range(count):
      sum${j} = add_times${width}(sum${j}, x${u}, s${j}_${u});
%   endfor
      sums[v][${j}] = sum${j};
% endfor
    }
</%def>\

${shared.kernel(1)}
void gemm_skinny(${gemm.arguments()},
    const int chunk) {
${gemm.take_part(a_along_k, b_along_k)}\
  const int passes = (${short} + ${few - 1}) / ${few}, first_short = get_group_id(0) % passes * ${few};
  const int begin = get_group_id(0) / passes * chunk, end = MIN(begin + chunk, ${long_count});
  ${x} += ${gemm.start(x)};
  c += ${gemm.start("c")};
  // Lines past the edge repeat the last one, and are never stored.
% for j in range(few):
  __global const stored* s${j} = ${s} + ${gemm.start(s)} + MIN(first_short + ${j}, ${short} - 1) * ${f"{s}_ld" if s_along_k else 1};
% endfor

% if x_along_k:
  const int whole_steps = k / ${width} * ${width};
  for (int line = begin; line < end; line += ${lines}) {
%   for i in range(lines):
    __global const stored* x${i} = ${x} + MIN(line + ${i}, end - 1) * ${x}_ld;
    number${width} ${", ".join(f"sums{i}_{j} = 0" for j in range(few))};
%   endfor
    #pragma nounroll
    for (int p = 0; p < whole_steps; p += ${width}) {
%   for j in range(few):
      const number${width} from_s${j} = conjugated${width}(gather${width}${of_s}(s${j} + p * ${s_step}, ${s_step}, 0), ${s}_conjugate);
%   endfor
%   for i in range(lines):
      const number${width} from_x${i} = conjugated${width}(load${width}${of_x}(x${i} + p), ${x}_conjugate);
%     for j in range(few):
      sums${i}_${j} = add_product${width}(sums${i}_${j}, from_x${i}, from_s${j});
%     endfor
%   endfor
    }
    const number totals[${lines}][${few}] = {${", ".join("{" + ", ".join(f"total{width}(sums{i}_{j})" for j in range(few)) + "}" for i in range(lines))}};
    #pragma nounroll
    for (int i = 0; i < MIN(${lines}, end - line); i++)
${last_steps("totals[i][j]", "line + i", "whole_steps", f"{x}_ld", 1)}\
  }
% else:
  const int vectors = (end - begin) / ${width};
  number${width} sums[${most_vectors}][${few}];
  for (int v = 0; v < vectors; v++)
    for (int j = 0; j < ${few}; j++) sums[v][j] = 0;
  int p = 0;
%   for count in sorted({lines, 1}, reverse=True):
  #pragma nounroll
  for (; p + ${count} <= k; p += ${count}) {
${add_steps(count)}\
  }
%   endfor
  #pragma nounroll
  for (int j = 0; j < MIN(${few}, ${short} - first_short); j++)
    #pragma nounroll
    for (int v = 0; v < vectors; v++)
%   if short == "n":
      ${deliver(width, "sums[v][j]", f"begin + v * {width}", "j")};
%   else:
      #pragma nounroll
      for (int i = 0; i < ${width}; i++) ${deliver(1, "((const number*)&sums[v][j])[i]", f"begin + v * {width} + i", "j")};
%   endif
  #pragma nounroll
  for (int line = begin + vectors * ${width}; line < end; line++)
${last_steps("0", "line", 0, 1, f"{x}_ld")}\
% endif
}
