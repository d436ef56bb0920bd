## gemv with vector loads along the columns of op(A). A work-item sums item_m vectors of rows,
## `unroll` columns at a time, and `slices` work-items take those columns in turn. On a GPU a
## work-item has a few accumulators, in registers. On a CPU it has hundreds, in the L1 cache, so
## that it reads long runs of each column.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>\
<%namespace name="shared" file="/common/shared.mako"/>\
<%namespace name="gemv" file="/axy/gemv_shared.mako"/>\
<% down = group_m * width %>\
${arithmetic.define(width, aligned=aligned)}
${shared.define_prefetch()}
<%def name="each_vector()">\
    #pragma ${"unroll" if in_registers else "nounroll"}
    for (int v = 0; v < ${item_m if in_registers else "vectors"}; v++) {
      // A vector past the edge is moved back, and the rows that it repeats are never stored.
      const int own = first + v * ${down}, row = MIN(own, rows - ${width});
${caller.body()}\
    }
</%def>\
##
<%def name="add_columns(count)">\
% for u in range(count):
    const number x${u} = ${gemv.x_term(f"p + {u}")};
% endfor
<%call expr="each_vector()">\
      __global const stored* from = a + row * ${"a_inc" if strided else 1} + p * a_ld;
      number${width} sum = sums[v];
% for u in range(count):
%   if prefetch:
      PREFETCH(from + ${u} * a_ld + ${prefetch // element.size});
%   endif
      sum = add_times${width}(sum, load${width}(from + ${u} * a_ld), x${u});
% endfor
      sums[v] = sum;
</%call>\
</%def>\
${shared.kernel(group_m * slices)}
void gemv_columns(${gemv.arguments()}) {
${gemv.part(slices * unroll)}\
  const int slice = get_local_id(0) / ${group_m};
% if in_registers:
  const int first = get_group_id(0) * ${item_m * down} + get_local_id(0) % ${group_m} * ${width};
% else:
  // There may be more groups than needed, so that each core has as many. They share the rows evenly.
  const int all = (rows + ${width - 1}) / ${width}, groups = get_num_groups(0), most = (all + groups - 1) / groups;
  const int first = get_group_id(0) * most * ${width}, vectors = MIN(all - first / ${width}, most);
% endif
  number${width} sums[${item_m}];
<%call expr="each_vector()">\
      sums[v] = 0;
</%call>\

  int p = begin + slice * ${unroll};
  for (; p + ${unroll} <= end; p += ${slices * unroll}) {
${add_columns(unroll)}\
  }
  #pragma nounroll
  for (; p < end; p++) {
${add_columns(1)}\
  }

${shared.join_over_items(f"number{width}", [f"sums[{v}]" for v in range(item_m)], group_m * slices, slices, group_m)}\
  if (slice > 0) return;
<%call expr="each_vector()">\
      const number${width} sum = sums[v];
% if width > 1 and not aligned:
      if (row == own && y_inc == 1) { ${gemv.deliver(width, "row", "sum")} continue; }
% endif
      const number each[] = {${", ".join(arithmetic.lane("sum", width, e) for e in range(width))}};
      #pragma ${"unroll" if aligned else "nounroll"}
      for (int e = 0; e < ${width}; e++)
        if (row + e >= own) { ${gemv.deliver(1, "row + e", "each[e]")} }
</%call>\
}
