## The form of `direct.mako` for operands that consist of whole, aligned vectors of `width` elements.
## A work-item's rows are vectors, which are the height of a work-group apart. An operand that is
## contiguous along k is read in vectors of `width` steps, so the loop then takes that many at once.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%
  w, lanes = width, [arithmetic.lane("", width, lane) for lane in range(width)]
  depth = w if a_along_k or b_along_k else 1
  chunks = range(item_m // w)
  # The lines at which each operand is read, counted from the work-item's first.
  a_lines = [i * group_m * w + lane for i in chunks for lane in range(w if a_along_k else 1)]
  b_lines = range(0, item_n, 1 if b_along_k else w)
  operands = (("a", "row", "m", a_lines, a_along_k), ("b", "column", "n", b_lines, b_along_k))

  def rows(i, step):
      first = i * group_m * w
      if not a_along_k:
          return f"a{first}_{step}"
      return f"(number{w})({', '.join(f'a{first + lane}_0{lanes[step]}' for lane in range(w))})"

  def factor(j, step):
      return f"b{j}_0{lanes[step]}" if b_along_k else f"b{j - j % w}_{step}{lanes[j % w]}"
%>\
${gemm.define(w, aligned=True)}
${shared.kernel(group_m * group_n)}
void gemm_direct(${gemm.arguments()}) {
${gemm.take_part(a_along_k, b_along_k)}\
  const int tiles_m = (m + ${group_m * item_m - 1}) / ${group_m * item_m};
  const int row = get_group_id(0) % tiles_m * ${group_m * item_m} + get_local_id(0) % ${group_m} * ${w};
  const int column = (get_group_id(0) / tiles_m * ${group_n} + get_local_id(0) / ${group_m}) * ${item_n};
  if (row >= m || column >= n) return;

  // Rows and columns past the edge repeat the last ones, and are never stored.
% for name, first, extent, lines, along_k in operands:
%   for line in lines:
  __global const stored* ${name}${line} = ${name} + ${gemm.start(name)} + MIN(${first} + ${line}, ${extent} - ${1 if along_k else w})${f" * {name}_ld" if along_k else ""};
%   endfor
% endfor
% for j in range(item_n):
  number${w} ${", ".join(f"c{i}_{j} = 0" for i in chunks)};
% endfor

  const int turns = k / ${depth};
<%call expr="shared.unrolled('turns', max(unroll // depth, 1))">\
% for name, _, _, lines, along_k in operands:
%   for step in range(1 if along_k else depth):
%     for line in lines:
    const number${w} ${name}${line}_${step} = conjugated${w}(load${w}${arithmetic.of(name)}(${name}${line} + (p * ${depth} + ${step})${"" if along_k else f" * {name}_ld"}), ${name}_conjugate);
%     endfor
%   endfor
% endfor
% for j in range(item_n):
%   for step in range(depth):
%     for i in chunks:
    c${i}_${j} = add_times${w}(c${i}_${j}, ${rows(i, step)}, ${factor(j, step)});
%     endfor
%   endfor
% endfor
</%call>\

  const int rows = m - row, columns = n - column;
  c += ${gemm.start("c")} + column * c_ld + row;
% for j in range(item_n):
%   for i in chunks:
${gemm.finish(f"c{i}_{j}", w, i * group_m * w, j, True, "row", "column")}\
%   endfor
% endfor
}
