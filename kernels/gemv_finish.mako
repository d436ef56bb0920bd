## Adds the parts of a gemv, in a fixed order. `lanes` items share each of a group's group_m rows.
<%namespace name="arithmetic" file="arithmetic.mako"/>\
<%namespace name="shared" file="shared.mako"/>\
${arithmetic.define()}
${shared.kernel(group_m * lanes)}
void gemv_finish(const int rows, const int parts, const number alpha, const number beta,
    ${shared.output("y", "inc")}, __global const number* restrict partials) {
  const int row = get_group_id(0) * ${group_m} + get_local_id(0) % ${group_m}, lane = get_local_id(0) / ${group_m};
  number sum = 0;
  for (long part = lane; part < parts; part += ${lanes}) sum += partials[part * rows + min(row, rows - 1)];
${shared.join_over_items("number", ["sum"], group_m * lanes, lanes, group_m)}\
  if (lane == 0 && row < rows) update1(y + y_offset + row * y_inc, sum, alpha, beta);
}
