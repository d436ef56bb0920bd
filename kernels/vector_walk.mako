## Shares the n elements of vectors out. A tile is `work` vectors of `width` for each of a group's
## items. On a GPU the groups take tiles in turn; with `chunked`, each takes one run of them, which a
## CPU's prefetcher follows.
##
## The body gets a width, and the indices at which to take that many elements. They ascend from one
## call to the next.
<%def name="walk(*operands)">\
<% tile = group * work * width %>\
% for name in operands:
  ${name} += ${name}_offset;
  const long ${name}_step = ${f"{name}_inc" if strided else 1};
% endfor
  const long tiles = n / ${tile};
% if chunked:
  const long share = (tiles + get_num_groups(0) - 1) / get_num_groups(0), first = get_group_id(0) * share;
  for (long tile = first; tile < min(first + share, tiles); tile++) {
% else:
  for (long tile = get_group_id(0); tile < tiles; tile += get_num_groups(0)) {
% endif
    const long i = tile * ${tile} + get_local_id(0) * ${width};
% for name in operands if prefetch else ():
%   for place in range(0, tile, 64 // element.size):
    PREFETCH(${name} + (i + ${prefetch // element.size + place}) * ${name}_step);
%   endfor
% endfor
${caller.body(width, [f"(i + {v * group * width})" for v in range(work)])}\
  }
  for (long i = tiles * ${tile} + get_global_id(0); i < n; i += get_global_size(0)) {
${caller.body(1, ["i"])}\
  }
</%def>
