## What copying and transposing share. B is m by n. Its first inside_m rows and inside_n columns
## come from A, and the rest is 0. B may therefore be larger or smaller than A.
<%namespace name="shared" file="/common/shared.mako"/>

<%def name="arguments()">\
const int m, const int n, const int inside_m, const int inside_n, const number alpha,
    ${shared.input("a", "inc", "ld", "stride")},
    ${shared.output("b", "inc", "ld", "stride")}\
</%def>

<%def name="locate()">\
  a += a_offset + (long)get_group_id(1) * a_stride, b += b_offset + (long)get_group_id(1) * b_stride;
</%def>

<%def name="define(*widths)">\
% for w in sorted({1, *widths}):
static inline number${w} moved${w}(__global const stored* from, const number alpha, const int conjugate) {
  return scaled${w}(conjugated${w}(load${w}(from), conjugate), alpha);
}
% endfor
</%def>

## For a transpose, the value of the element of B in `row` and `column`.
<%def name="element_of_b(row, column)">\
${row} < inside_m && ${column} < inside_n ? moved1(a + (${column}) * a_inc + (${row}) * a_ld, alpha, a_conjugate) : (number)(0)\
</%def>
