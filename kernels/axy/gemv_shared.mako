## What the gemv variants share. They compute y = alpha op(A) x + beta y, where op(A) has `rows`
## rows that are a_inc apart, and `terms` columns that are a_ld apart. One kernel therefore handles
## both transposes.
##
## If the rows alone would not fill the device, the launch's second dimension splits the terms into
## parts. Each part then writes its sums to the scratch buffer, and `gemv_finish.mako` adds them.
<%namespace name="shared" file="/common/shared.mako"/>

<%def name="arguments()">\
const int rows, const int terms, const number alpha, const number beta,
    ${shared.input("a", "inc", "ld")},
    ${shared.input("x", "inc")},
    ${shared.output("y", "inc")}, __global number* restrict partials\
</%def>

## This work-group sums the terms from `begin` to `end`. Each part except the last is a multiple of
## `step` long.
<%def name="part(step)">\
  a += a_offset, x += x_offset, y += y_offset;
  const int parts = get_num_groups(1), part = get_group_id(1);
  const long share = ((terms + parts - 1) / parts + ${step - 1}) / ${step} * ${step};
  const int begin = MIN(part * share, terms), end = MIN(begin + share, terms);
</%def>

## A is never conjugated. Instead x is conjugated, and then the sum.
<%def name="x_term(p)">conjugated1(load1(x + (${p}) * x_inc), a_conjugate)</%def>

<%def name="deliver(w, row, sum)">\
if (parts == 1) update${w}(y + (${row}) * y_inc, conjugated${w}(${sum}, a_conjugate), alpha, beta); \
else put${w}(conjugated${w}(${sum}, a_conjugate), partials + (long)part * rows + ${row});\
</%def>
