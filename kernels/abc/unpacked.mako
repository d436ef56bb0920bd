## GEMM for CPUs when packing would cost as much as the multiplication: small matrices, or a short k.
## A work-group is one work-item, which computes a run of chunks, each `chunk` columns of one matrix.
## It keeps `vectors_m` vectors of rows by `nr` columns in registers.
##
## m must be at least `width`. A vector that would pass the last row is moved back, and its lanes
## that another vector has computed are left as they are. Columns past the edge repeat the last one,
## and are never stored. If A is contiguous along k, a block's rows are first transposed into private
## memory, which limits k to `most_k`.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemm" file="/abc/shared.mako"/>\
<%
  mr, parts = vectors_m * width, element.parts
  index_type = {4: "int", 8: "long"}[element.computed_size // parts]
  indices = f"({index_type}{width * parts})({', '.join(str(x // parts) for x in range(width * parts))})"
%>\
${gemm.define(width, min(width, 4), min(width, 2))}
${shared.kernel(1)}
void gemm_unpacked(${gemm.arguments()},
    const int b_along_k, const int batch, const int chunk) {
${gemm.take_part(a_along_k, "b_along_k")}\
  const int across = (n + chunk - 1) / chunk;
  const long b_line = b_along_k ? b_ld : 1, b_step = b_along_k ? 1 : b_ld;
  // The vectors of one column overlap, so one work-group computes all the rows of a chunk.
  const long chunks = (long)across * batch, group = get_group_id(0), groups = get_num_groups(0);
  const long begin = group * chunks / groups, end = (group + 1) * chunks / groups;
  long matrix = begin / across;
  int left = begin % across * chunk;
  #pragma nounroll
  for (long turn = begin; turn < end; turn++) {
    __global const stored* own_a = a + ${gemm.start("a", "matrix")};
    __global const stored* own_b = b + ${gemm.start("b", "matrix")};
    __global written* own_c = c + ${gemm.start("c", "matrix")};
    const int right = MIN(left + chunk, n);
    #pragma nounroll
    for (int top = 0; top < m; top += ${mr}) {
% for i in range(vectors_m):
      const int row${i} = MIN(top + ${i * width}, m - ${width}), repeated${i} = top + ${i * width} - row${i};
% endfor
% if a_along_k:
      number${width} turned[${most_k}][${vectors_m}];
      #pragma nounroll
      for (int i = 0; i < ${vectors_m}; i++) {
        __global const stored* from = own_a + MIN(top + i * ${width}, m - ${width}) * a_ld;
%   for steps in sorted({width, min(width, 4), min(width, 2), 1}, reverse=True):
        if (k >= ${steps}) {
          #pragma nounroll
          for (int next = 0; next < k; next += ${steps}) {
            const int p = MIN(next, k - ${steps});
%     for line in range(steps):
            const number${width} t0_${line} = (number${width})(${", ".join(f"load{steps}(from + {line * width // steps + x} * a_ld + p)" for x in range(width // steps))});
%     endfor
<%call expr="arithmetic.deinterleave(steps, width)" args="step, value">\
            turned[p + ${step}][i] = ${value};
</%call>\
          }
          continue;
        }
%   endfor
      }
% endif
      #pragma nounroll
      for (int column = left; column < right; column += ${nr}) {
% for j in range(nr):
        __global const stored* b${j} = own_b + MIN(column + ${j}, right - 1) * b_line;
        number${width} ${", ".join(f"c{i}_{j} = 0" for i in range(vectors_m))};
% endfor
        #pragma nounroll
        for (long p = 0; p < k; p++) {
% for i in range(vectors_m):
          const number${width} a${i} = conjugated${width}(${f"turned[p][{i}]" if a_along_k else f"load{width}(own_a + p * a_ld + row{i})"}, a_conjugate);
% endfor
% for j in range(nr):
          const number from_b${j} = conjugated1(load1${arithmetic.of("b")}(b${j} + p * b_step), b_conjugate);
%   for i in range(vectors_m):
          c${i}_${j} = add_times${width}(c${i}_${j}, a${i}, from_b${j});
%   endfor
% endfor
        }
% for j in range(nr):
        if (column + ${j} >= right) break;
%   for i in range(vectors_m):
        {
          __global written* place = own_c + (column + ${j}) * c_ld + row${i};
<% at = f"row{i}", f"column + {j}", "matrix" %>\
          number${width} result = ${gemm.ended(width, f"blended{width}(place, {gemm.scaled(width, f'c{i}_{j}', *at)}, alpha, beta)", *at)};
%     if width > 1:
          // With beta = 0 a repeated row only gets the same value again.
          if (!equals(beta, 0)) result = ${indices} < repeated${i} ? reload${width}(place) : result;
          store${width}(result, place);
%     else:
          if (!repeated${i}) store1(result, place);
%     endif
        }
%   endfor
% endfor
      }
    }
    if ((left += chunk) >= n) left = 0, matrix++;
  }
}
