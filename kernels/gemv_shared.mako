## What the gemv formulations have in common: y = alpha op(A) x + beta y. op(A) has `rows` rows, a_inc
## apart, of `terms` terms, a_ld apart; so one kernel serves both transposes.
##
## Where the rows alone would not fill the device, the launch's second dimension parts the terms.
## Each part then leaves its sums in the scratch, for `gemv_finish.mako`.
<%namespace name="shared" file="shared.mako"/>

<%def name="arguments()">\
const int rows, const int terms, const number alpha, const number beta,
    ${shared.input("a", "inc", "ld")},
    ${shared.input("x", "inc")},
    ${shared.output("y", "inc")}, __global number* restrict partials\
</%def>

## This group's terms are `begin` to `end`. Each part but the last has a multiple of `step`.
<%def name="part(step)">\
  a += a_offset, x += x_offset, y += y_offset;
  const int parts = get_num_groups(1), part = get_group_id(1);
  const long share = ((terms + parts - 1) / parts + ${step - 1}) / ${step} * ${step};
  const int begin = min(part * share, (long)terms), end = min(begin + share, (long)terms);
</%def>

## The conjugate of A is never taken: that of x is, and then that of the sum.
<%def name="x_term(p)">conjugated1(load1(x + (${p}) * x_inc), a_conjugate)</%def>

<%def name="deliver(w, row, sum)">\
if (parts == 1) update${w}(y + (${row}) * y_inc, conjugated${w}(${sum}, a_conjugate), alpha, beta); \
else put${w}(conjugated${w}(${sum}, a_conjugate), partials + (long)part * rows + ${row});\
</%def>
