## Each work-item keeps a strip of C in registers, `vectors` vectors tall and `columns` wide.
<% real = "double" if precision == 64 else "float" %>\
% if precision == 64:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
typedef ${real}${width} vector;

__kernel void strips(const long m, const long n, const long k, const ${real} alpha, const ${real} beta,
    __global const ${real}* a, const long a_offset, const long a_ld, const long a_stride,
    __global const ${real}* b, const long b_offset, const long b_ld, const long b_stride,
    __global ${real}* c, const long c_offset, const long c_ld, const long c_stride) {
  const long across = (n + ${columns - 1}) / ${columns}, matrix = get_global_id(1);
  const long row = get_global_id(0) / across * ${width * vectors};
  const long first = get_global_id(0) % across * ${columns};
  if (row >= m) return;
  a += a_offset + matrix * a_stride + row;
  b += b_offset + matrix * b_stride;
  c += c_offset + matrix * c_stride + row;

  // Columns past the edge repeat the last one, and are never stored.
% for j in range(columns):
  const long column${j} = min(first + ${j}, n - 1);
  vector ${", ".join(f"sum{i}_{j} = 0" for i in range(vectors))};
% endfor
  for (long p = 0; p < k; p++) {
% for i in range(vectors):
    const vector from_a${i} = vload${width}(${i}, a + p * a_ld);
%   for j in range(columns):
    sum${i}_${j} += from_a${i} * b[${f"p + column{j} * b_ld" if trans_b == "N" else f"column{j} + p * b_ld"}];
%   endfor
% endfor
  }

  // With a beta of 0, C may hold NaN and must not be read.
% for j in range(columns):
  if (first + ${j} < n) {
    __global ${real}* to = c + column${j} * c_ld;
%   for i in range(vectors):
    vstore${width}(alpha * sum${i}_${j} + (beta == 0 ? (vector)0 : beta * vload${width}(${i}, to)), ${i}, to);
%   endfor
  }
% endfor
}
