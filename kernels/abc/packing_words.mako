## Packs blocks of bfloat16 or int8 for `packed_words.mako`, without converting them. A *word* is 32
## bits of one line that are consecutive along k. Each line is padded with zeros to whole sets of 16.
##
## A packed B is one line after another. A packed A has panels of 16 lines, in which the lines' first
## words come first. Each function returns whether it met a subnormal number.
<%namespace name="arithmetic" file="/common/arithmetic.mako"/>
<%namespace name="storage" file="/common/storage.mako"/>

<%def name="define()">\
<% size, bits = element.size, storage.bits(element.size); terms = 4 // size %>\
// The number of cache lines is odd, so that the lines of B fall into different sets of the cache.
static inline int words_for(const int depth) { return ((depth + ${16 * terms - 1}) / ${16 * terms} | 1) * 16; }

// The first `count` of up to ${16 * terms} elements, followed by zeros.
__attribute__((noinline)) uint16 first_few(__global const stored* from, const int count) {
  union { uint16 words; stored each[${16 * terms}]; } result = {(uint16)(0)};
  #pragma nounroll
  for (int i = 0; i < count; i++) result.each[i] = from[i];
  return result.words;
}

// 16 words of a line that is contiguous along k, and has `depth` more elements.
static inline __attribute__((always_inline)) uint16 words_along(__global const stored* from, const int depth) {
  return depth >= ${16 * terms} ? ((__global const UNALIGNED(uint16, ${size})*)from)->all : first_few(from, depth);
}

// One word of each of 16 neighbouring lines, of which `count` exist.
static inline __attribute__((always_inline)) uint16 words_across(__global const stored* from, const long ld, const int count, const int depth) {
  uint16 words = 0;
% for term in range(terms):
  if (${term} < depth) {
    const ${bits}16 read = count >= 16 ? LOAD_VECTOR(__global, ${bits}, 16, from + ${term} * ld)
                                   : as_${bits}16(first_few(from + ${term} * ld, count).${"lo" if size == 2 else "lo.lo"});
    words |= CONVERT_VECTOR(uint, 16, read) << ${8 * size * term};
  }
% endfor
  return words;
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

## `flipped` has the bits to invert in each word.
<%def name="pack(name, is_by_lines, flipped=0)">\
<%
  terms = 4 // element.size
  step, line_elements = 16 * terms, 64 // element.size

  def taken(variable, words):
      return f"const number16 {variable} = __builtin_astype(({words}) ^ {flipped}u, number16); found |= subnormal_bits(__builtin_astype({variable}, uint16));"
%>\
__attribute__((noinline))
int ${name}(__global number* restrict to, __global const stored* restrict from, const long ld,
           const int along_k, const int conjugate, const int count, const int depth) {
  const int words = words_for(depth), end = (depth + ${step - 1}) / ${step} * ${step};
  uint16 found = 0;
  if (along_k) {
% if is_by_lines:
    for (int line = 0; line < count; line++)
      #pragma nounroll
      for (int p = 0; p < end; p += ${step}) {
        PREFETCH(from + (line + 4) * ld + p);
        ${taken("t", "words_along(from + line * ld + p, depth - p)")}
        put16(t, to + line * words + p / ${terms});
      }
% else:
    for (int first = 0; first < count; first += 16)
      #pragma nounroll
      for (int p = 0; p < end; p += ${step}) {
%   for l in range(16):
        PREFETCH(from + (first + ${16 + l}) * ld + p);
        ${taken(f"t0_{l}", f"words_along(from + MIN(first + {l}, count - 1) * ld + p, depth - p)")}
%   endfor
<%call expr="arithmetic.transpose(16, 16)" args="word, value">\
        put16(${value}, to + first * words + (p / ${terms} + ${word}) * 16);
</%call>\
      }
% endif
  } else {
% if is_by_lines:
    for (int p = 0; p < end; p += ${step})
      #pragma nounroll
      for (int first = 0; first < count; first += 16) {
        if (first % ${line_elements} == 0)
          for (int next = 0; next < ${step}; next++) PREFETCH(from + (p + next) * ld + first + ${2 * line_elements});
%   for word in range(16):
        ${taken(f"t0_{word}", f"words_across(from + (p + {word * terms}) * ld + first, ld, count - first, depth - p - {word * terms})")}
%   endfor
<%call expr="arithmetic.transpose(16, 16)" args="line, value">\
        put16(${value}, to + (first + ${line}) * words + p / ${terms});
</%call>\
      }
% else:
    for (int p = 0; p < end; p += ${terms})
      #pragma nounroll
      for (int first = 0; first < count; first += 16) {
        PREFETCH(from + (p + 8 + first / 16 % ${terms}) * ld + first);
        ${taken("t", "words_across(from + p * ld + first, ld, count - first, depth - p)")}
        put16(t, to + first * words + p / ${terms} * 16);
      }
% endif
  }
  return (${arithmetic.fold("found", 16, "{} | {}".format)} & 0x80008000) != 0;
}
</%def>
