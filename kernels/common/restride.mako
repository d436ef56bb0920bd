## Copies an array with `axes` dimensions bit for bit, between any strides. Each work-item copies
## one element.
<%namespace name="storage" file="/common/storage.mako"/>\
typedef ${storage.bits(size)} part;

__kernel void restride(const long count, __global const part* from, long from_at, __global part* to, long to_at\
% for axis in range(axes):
,
    const long length${axis}, const long from_stride${axis}, const long to_stride${axis}\
% endfor
) {
  long rest = get_global_id(0);
  if (rest >= count) return;
% for axis in reversed(range(axes)):
  from_at += rest % length${axis} * from_stride${axis};
  to_at += rest % length${axis} * to_stride${axis};
  rest /= length${axis};
% endfor
  to[to_at] = from[from_at];
}
