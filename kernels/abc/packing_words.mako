## Packs blocks of bfloat16 or int8 for `packed_words.mako`, without converting them. A *word* is 32
## bits of one line that are consecutive along k. Each line is padded with zeros to whole sets of 16.
##
## A packed B is one line after another. A packed A has panels of 16 lines, in which the lines' first
## words come first. Both are packed in *squares* of 16 lines by 16 words. Each function returns
## whether it met a subnormal number.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>
<%namespace name="storage" file="/common/storage.mako"/>

<%def name="define()">\
<% size, bits = element.size, storage.bits(element.size); terms = 4 // size %>\
// The number of cache lines is odd, so that the lines of B fall into different sets of the cache.
static inline int words_for(const int depth) { return ((depth + ${16 * terms - 1}) / ${16 * terms} | 1) * 16; }

// Copies a square that has only `count` lines of `depth` elements, and fills it up with zeros. In the
// copy, lines are contiguous if `along_k`, and otherwise steps of k are.
__attribute__((noinline))
void copy_edge(stored* to, __global const stored* from, const long ld, const int along_k, const int count, const int depth) {
  const int runs = along_k ? count : depth, length = along_k ? depth : count, pitch = along_k ? ${16 * terms} : 16;
  for (int i = 0; i < 16; i++) ((uint16*)to)[i] = 0;
  for (int run = 0; run < runs; run++, to += pitch, from += ld) {
    int i = 0;
    for (; i + 16 <= length; i += 16) *(${bits}16*)(to + i) = LOAD_VECTOR(__global, ${bits}, 16, from + i);
    #pragma nounroll
    for (; i < length; i++) to[i] = from[i];
  }
}

// Bits 15 and 31 say whether each bfloat16 of a word is subnormal.
static inline uint16 subnormal_bits(const uint16 words) {
% if size == 2:
  const uint16 magnitudes = words & 0x7fff7fff;
  return (magnitudes + 0x7fff7fff) & ~(magnitudes + 0x7f807f80);
% else:
  return 0;
% endif
}
</%def>

## Packs one square. It is read as 16 lines if `along_k`, and otherwise as 16 words of every line.
<%def name="square(along_k, is_by_lines, flipped)">\
<%
  size, bits = element.size, storage.bits(element.size)
  terms = 4 // size

  def vector(index, space, start, pitch):
      if along_k:
          return f"((const {space} UNALIGNED(uint16, {size})*)({start} + {index} * {pitch}))->all"
      runs = (f"LOAD_VECTOR({space}, {bits}, 16, {start} + {index * terms + term} * {pitch})" for term in range(terms))
      return " | ".join(f"CONVERT_VECTOR(uint, 16, {run}) << {8 * size * term}" for term, run in enumerate(runs))

  def place(index):
      return f"to + (first + {index}) * words + p / {terms}" if is_by_lines else f"to + first * words + (p / {terms} + {index}) * 16"
%>\
      __global const stored* corner = from + ${"first * ld + p" if along_k else "p * ld + first"};
      uint16 ${", ".join(f"v{index}" for index in range(16))};
      if (first + 16 <= count && p + ${16 * terms} <= depth) {
% for index in range(16):
        v${index} = ${vector(index, "__global", "corner", "ld")};
% endfor
      } else {
        copy_edge(edge.each, corner, ld, ${int(along_k)}, MIN(count - first, 16), MIN(depth - p, ${16 * terms}));
% for index in range(16):
        v${index} = ${vector(index, "__private", "edge.each", 16 * terms if along_k else 16)};
% endfor
      }
% for index in range(16):
      found |= subnormal_bits(v${index});
      const number16 t0_${index} = __builtin_astype(v${index} ^ ${flipped}u, number16);
% endfor
% if along_k == is_by_lines:
%   for index in range(16):
      put16(t0_${index}, ${place(index)});
%   endfor
% else:
<%call expr="arithmetic.transpose(16, 16)" args="index, value">\
      put16(${value}, ${place(index)});
</%call>\
% endif
</%def>

## `flipped` has the bits to invert in each word.
<%def name="pack(name, is_by_lines, flipped=0)">\
<% step = 64 // element.size %>\
__attribute__((noinline))
int ${name}(__global number* restrict to, __global const stored* restrict from, const long ld,
           const int along_k, const int conjugate, const int count, const int depth) {
  const int words = words_for(depth);
  union { uint16 vectors[16]; stored each[${16 * step}]; } edge;
  uint16 found = 0;
  if (along_k) {
    for (int first = 0; first < count; first += 16)
    for (int p = 0; p < depth; p += ${step}) {
${square(True, is_by_lines, flipped)}\
    }
  } else {
    for (int p = 0; p < depth; p += ${step})
    for (int first = 0; first < count; first += 16) {
${square(False, is_by_lines, flipped)}\
    }
  }
  return (${arithmetic.fold("found", 16, "{} | {}".format)} & 0x80008000) != 0;
}
</%def>
