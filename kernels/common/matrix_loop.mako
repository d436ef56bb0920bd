## Distributes the elements of an m by n matrix over the work-items. In one round, each of group_m
## by group_n work-items takes item_m vectors of `width` elements in each of item_n columns. On a
## GPU a work-group does one round. On a CPU it is a single work-item, which moves down its columns
## for many `rounds`.
##
## The body is called with a width, and with the rows and columns at which to process that many
## elements. These can lie beyond `inside_m` or `inside_n` only if `edge` is set, and the width is
## then 1.
<%namespace name="shared" file="/common/shared.mako"/>

<%def name="walk(matrices, inside_m='m', inside_n='n')">\
<%
  down = group_m * width
  rows, columns = [f"(i + {v * down})" for v in range(item_m)], [f"(j + {u * group_n})" for u in range(item_n)]
%>\
${shared.tile_corner(rounds * item_m * down, item_n * group_n)}\
  const int j = first_n + get_local_id(0) / ${group_m};
  const int end = MIN(first_m + ${rounds * item_m * down}, m);
  int i = first_m + get_local_id(0) % ${group_m} * ${width};
  if (${columns[-1]} < ${inside_n})
    for (; ${rows[-1]} + ${width} <= MIN(end, ${inside_m}); i += ${item_m * down}) {
% for name in matrices if prefetch else ():
%   for column in columns:
%     for place in range(0, item_m * down, 64 // element.size):
      PREFETCH(${name} + (i + ${prefetch // element.size + place}) * ${name}_step + ${column} * ${name}_ld);
%     endfor
%   endfor
% endfor
${caller.body(width, rows, columns, False)}\
    }
  if (i >= end) return;

  for (int column = j; column < MIN(first_n + ${item_n * group_n}, n); column += ${group_n})
    for (int start = i; start < end; start += ${down})
      if (start + ${width} <= ${inside_m} && column < ${inside_n}) {
${caller.body(width, ["start"], ["column"], False)}\
      } else {
        #pragma nounroll
        for (int row = start; row < MIN(start + ${width}, m); row++) {
${caller.body(1, ["row"], ["column"], True)}\
        }
      }
</%def>
