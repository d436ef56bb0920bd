## Distributes the n elements of vectors over the work-items. A tile is `work` vectors of `width`
## elements for each work-item of a work-group. On a GPU the work-groups take tiles in turn. With
## `chunked`, each takes one contiguous run of tiles, which suits a CPU's prefetcher.
##
## The body is called with a width, and with the indices at which to process that many elements. The
## indices increase from one call to the next. `after_tile` is a statement to run after each tile.
<%def name="walk(*operands, after_tile='')">\
<% tile = group * work * width %>\
% for name in operands:
  ${name} += ${name}_offset;
  const long ${name}_step = ${f"{name}_inc" if strided else 1};
% endfor
  const long tiles = n / ${tile};
% if chunked:
  const long share = (tiles + get_num_groups(0) - 1) / get_num_groups(0), first = get_group_id(0) * share;
  for (long tile = first; tile < MIN(first + share, tiles); tile++) {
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
    ${after_tile}
  }
  for (long i = tiles * ${tile} + get_global_id(0); i < n; i += get_global_size(0)) {
${caller.body(1, ["i"])}\
  }
</%def>
