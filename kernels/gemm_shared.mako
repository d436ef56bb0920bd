## What the GEMM formulations have in common: C = alpha op(A) op(B) + beta C, column-major, for each
## of a batch. m and n are positive; k may be 0.
<%namespace name="shared" file="shared.mako"/>

<%def name="arguments()">\
const int m, const int n, const int k, const number alpha, const number beta,
    ${shared.input("a", "ld", "stride")},
    ${shared.input("b", "ld", "stride")},
    ${shared.output("c", "ld", "stride")}\
</%def>

## Where an operand's matrix starts. Unless a kernel says otherwise, the batch is the launch's second
## dimension.
<%def name="start(name, matrix='(long)get_group_id(1)')">${name}_offset + ${matrix} * ${name}_stride</%def>
