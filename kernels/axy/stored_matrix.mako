## Addresses a matrix in any storage: dense, banded or packed, whole or one triangle. The storage is
## described by kernel arguments, which `tuners/axy/stored_matrix.py` passes, so one binary serves all.
##
## Element (i, j) is stored if -a_above <= i - j <= a_below. It is then at
##
##   a[a_offset + i a_inc + j a_ld + a_bend j (j + 1) / 2]
##
## A band is a dense matrix whose columns are one step closer together. Only a packed matrix has a
## bend. To leave out a triangle's diagonal, a_above or a_below is -1.
<%namespace name="shared" file="/common/shared.mako"/>

<%def name="arguments(qualifier='const')" buffered="True">\
${qualifier} ${shared.operand("a", "inc", "ld", "bend", qualifier="restrict")},
    const int a_below, const int a_above, const int a_conjugate\
</%def>

## COLUMN(j) is the index in `a` at which row 0 of that column would be. The stored rows of a column,
## in a matrix of m rows, are those from FIRST_ROW(j) to just before END_ROW(j, m).
<%def name="define()">\
#define COLUMN(j) (a_offset + (j) * a_ld + a_bend * ((long)(j) * ((j) + 1) >> 1))
#define ELEMENT(i, j) (a + COLUMN(j) + (i) * a_inc)
#define FIRST_ROW(j) MAX((j) - a_above, 0)
#define END_ROW(j, m) ((j) + MIN(a_below + 1, (m) - (j)))
</%def>
