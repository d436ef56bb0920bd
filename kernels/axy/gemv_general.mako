## gemv without vector loads, so that one kernel handles any shape, offsets and strides. A work-item
## sums item_m rows, and its work-group shares each segment of x through local memory.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemv" file="/axy/gemv_shared.mako"/>\
<% stretch = max(group, 64) %>\
${arithmetic.define()}
${shared.kernel(group)}
void gemv_general(${gemv.arguments()}) {
  __local number xs[${stretch}];
${gemv.part(unroll)}\
  const int item = get_local_id(0), first = get_group_id(0) * ${group * item_m} + item;
  // Rows past the edge repeat the last one, and are never stored.
% for r in range(item_m):
  __global const stored* a${r} = a + MIN(first + ${r * group}, rows - 1) * a_inc;
  number sum${r} = 0;
% endfor

  for (int start = begin; start < end; start += ${stretch}) {
    const int count = MIN(end - start, ${stretch});
    for (int q = item; q < count; q += ${group}) xs[q] = ${gemv.x_term("start + q")};
    barrier(CLK_LOCAL_MEM_FENCE);
<%call expr="shared.unrolled('count', unroll)">\
% for r in range(item_m):
      sum${r} = add_times1(sum${r}, load1(a${r} + (start + p) * a_ld), xs[p]);
% endfor
</%call>\
    barrier(CLK_LOCAL_MEM_FENCE);
  }

% for r in range(item_m):
  if (first + ${r * group} < rows) { ${gemv.deliver(1, f"first + {r * group}", f"sum{r}")} }
% endfor
}
