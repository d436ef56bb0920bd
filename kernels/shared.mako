## Definitions that every formulation uses. `element` is the type computed in.

## `real` is one element, and `real2` to `real16` are vectors of them.
<%def name="types()">\
% if element.extension:
#pragma OPENCL EXTENSION ${element.extension} : enable
% endif
typedef ${element.c_name} real;
% for width in (2, 4, 8, 16):
typedef ${element.c_name}${width} real${width};
% endfor
</%def>

<%def name="vector(width)">real${width if width > 1 else ""}</%def>

<%def name="lane(value, index, width)">${value}${f".s{index:x}" if width > 1 else ""}</%def>

## vloadn and vstoren ask for no more than an element's alignment.
<%def name="load(width, pointer)">${f"vload{width}(0, {pointer})" if width > 1 else f"*({pointer})"}</%def>

<%def name="store(width, value, pointer)">${f"vstore{width}({value}, 0, {pointer})" if width > 1 else f"*({pointer}) = {value}"}</%def>
