## gemv with vector loads along the rows of op(A). A work-item sums item_m rows, which share each
## vector of x. `lanes` work-items take the vectors of those rows in turn.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemv" file="/axy/gemv_shared.mako"/>\
<% across = lanes * width %>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
<%def name="add_terms(w, count, sums)">\
% for u in range(count):
%   for r in range(item_m):
    const number${w} a${r}_${u} = load${w}(a${r} + (p + ${u * across}) * ${"a_ld" if strided else 1});
%     if prefetch and u * across * element.size % 64 == 0:
    PREFETCH(a${r} + p + ${u * across + prefetch // element.size});
%     endif
%   endfor
% endfor
% for u in range(count):
    const number${w} x${u} = conjugated${w}(gather${w}(x + (p + ${u * across}) * x_inc, x_inc, x_offset), a_conjugate);
% endfor
% for u in range(count):
%   for r in range(item_m):
    ${sums}${r} = add_product${w}(${sums}${r}, x${u}, a${r}_${u});
%   endfor
% endfor
</%def>\
${shared.kernel(group_m * lanes)}
void gemv_rows(${gemv.arguments()}) {
${gemv.part(across * unroll)}\
  const int lane = get_local_id(0) % ${lanes};
  const int first = (get_group_id(0) * ${group_m} + get_local_id(0) / ${lanes}) * ${item_m};
  // Rows past the edge repeat the last one, and are never stored.
% for r in range(item_m):
  __global const stored* a${r} = a + MIN(first + ${r}, rows - 1) * a_inc;
  number${width} sums${r} = 0;
% endfor

  int p = begin + lane * ${width};
% for count in sorted({unroll, 1}, reverse=True):
  #pragma nounroll
  for (; p + ${(count - 1) * across + width} <= end; p += ${count * across}) {
${add_terms(width, count, "sums")}\
  }
% endfor
% for r in range(item_m):
  number sum${r} = total${width}(sums${r});
% endfor
  #pragma nounroll
  for (p = end - (end - begin) % ${width} + lane; p < end; p += ${lanes}) {
${add_terms(1, 1, "sum")}\
  }

${shared.join_over_items("number", [f"sum{r}" for r in range(item_m)], group_m * lanes, lanes)}\
% for r in range(item_m):
  if (lane == 0 && first + ${r} < rows) { ${gemv.deliver(1, f"first + {r}", f"sum{r}")} }
% endfor
}
