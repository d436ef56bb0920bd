## Packs a block of op(A) or op(B) for `packed.mako`. It converts the elements to numbers, and
## conjugates them if asked.
##
## A packed block is a sequence of panels. A panel holds `lines` rows of op(A) or columns of op(B),
## one step of k after another. The last panel is filled up with zeros or its last line, and those
## results are never stored. With two `copies`, each step is followed by the same step times i.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>

<%def name="pack(operand, lines, copies)">\
<%
  # Powers of two that add up to `lines`, with where each starts.
  pieces, start = [], 0
  while start < lines:
      size = min(width, 1 << ((lines - start).bit_length() - 1))
      pieces.append((start, size))
      start += size
  at_once = lines if lines % width else width

  def keep(size, value, place):
      again = f" put{size}(times_i{size}({value}), {place} + {lines});" if copies == 2 else ""
      return f"put{size}({value}, {place});{again}"

  def read(size, place):
      return f"conjugated{size}(load{size}{arithmetic.of(operand)}({place}), conjugate)"
%>\
__attribute__((noinline))
void pack_${operand}(__global number* restrict to, __global const stored* restrict from, const long ld,
            const int along_k, const int conjugate, const int count, const int depth) {
  const int whole = count / ${lines} * ${lines};
  int done = depth;
  if (along_k) {
    // Each line is contiguous: transpose blocks in registers.
    done = depth / ${width} * ${width};
    for (int first = 0; first < count; first += ${lines})
      #pragma nounroll
      for (int l = 0; l < ${lines}; l += ${at_once})
        for (int p = 0; p < done; p += ${width}) {
          __global number* panel = to + (first * depth + p * ${lines}) * ${copies} + l;
          #pragma nounroll
          for (int next = ${at_once}; next < ${2 * at_once}; next++) PREFETCH(from + (first + l + next) * ld + p);
% for start, size in pieces:
%   if start < at_once:
          {
%     for l in range(size):
            const number${width} t0_${l} = ${read(width, f"from + MIN(first + l + {start + l}, count - 1) * ld + p")};
%     endfor
<%call expr="arithmetic.transpose(size, width)" args="p, value">\
            ${keep(size, value, f"panel + {p * lines * copies + start}")}
</%call>\
          }
%   endif
% endfor
        }
  } else {
    // Each step of k is contiguous: copy a few steps at a time, to read and write whole cache lines.
    for (int p0 = 0; p0 < depth; p0 += 8)
      for (int first = 0; first < whole; first += ${lines})
        #pragma nounroll
        for (int p = p0; p < MIN(p0 + 8, depth); p++) {
          __global const stored* source = from + p * ld + first;
          __global number* panel = to + (first * depth + p * ${lines}) * ${copies};
% for start in range(0, lines, 64 // element.size):
          PREFETCH(source + 8 * ld + ${start});
% endfor
% for start, size in pieces:
          ${keep(size, read(size, f"source + {start}"), f"panel + {start}")}
% endfor
        }
    // The last panel takes the vectors that it has, and one that ends with its last line.
    const int rest = count - whole;
    #pragma nounroll
    for (int p = 0; rest && p < depth; p++) {
      __global const stored* source = from + p * ld + whole;
      __global number* panel = to + (whole * depth + p * ${lines}) * ${copies};
% for start, size in pieces:
      { const number${size} piece = rest >= ${start + size} ? ${read(size, f"source + {start}")} : (number${size})(0); ${keep(size, "piece", f"panel + {start}")} }
% endfor
% for size in sorted({size for _, size in pieces} | {x for x in (1, 2, 4, 8) if x < pieces[0][1]}, reverse=True):
      if (rest >= ${size}) {
        ${keep(size, read(size, "source"), "panel")}
        ${keep(size, read(size, f"source + rest - {size}"), f"panel + rest - {size}")}
        continue;
      }
% endfor
    }
    return;
  }
  // The last steps of every panel.
  for (int first = 0; first < count; first += ${lines})
    for (int p = done; p < depth; p++)
      #pragma nounroll
      for (int l = 0; l < ${lines}; l++) {
        const number value = ${read(1, "from + MIN(first + l, count - 1) * ld + p")};
        ${keep(1, "value", f"to + (first * depth + p * {lines}) * {copies} + l")}
      }
}
</%def>
