## The dot products of x86 processors, as inline assembly. They work on words of 32 bits, which hold
## two bfloat16 or four int8, and add each pair of words' dot product to a float or an int.

## `sums` and the operands are vectors of 16. The int8 of `first` count as unsigned.
<%def name="add_dots(type, sums, first, second)" buffered="True">\
__asm__("${"vpdpbusd" if type == "int8" else "vdpbf16ps"} %2, %1, %0" : "+v"(${sums}) : "v"(${first}), "v"(${second}))\
</%def>

## AMX has eight tiles, here of 16 rows of 16 words each.
<%def name="define_tiles()">\
// Linux stops a process that uses AMX without asking: arch_prctl(ARCH_REQ_XCOMP_PERM, XTILEDATA).
// A kernel asks for itself, so that no host needs to. Linux refuses if it or the processor lacks
// AMX, or if a thread's signal stack is too small for the tiles.
static inline int start_tiles(void) {
  long result = 158;
  __asm__ volatile("syscall" : "+a"(result) : "D"(0x1023L), "S"(18L) : "rcx", "r11", "memory");
  if (result != 0) return 0;
  // The palette, then the bytes in each tile's rows, and then each tile's rows.
  const uint16 shapes = (uint16)(1, 0, 0, 0, (uint4)(0x00400040), (uint4)(0), (uint2)(0x10101010), 0, 0);
  __asm__ volatile("ldtilecfg (%0)" : : "r"(&shapes) : "memory");
  return 1;
}
</%def>

<%def name="release_tiles()" buffered="True">__asm__ volatile("tilerelease" : : : "memory")</%def>
<%def name="zero_tile(tile)" buffered="True">__asm__ volatile("tilezero %%tmm${tile}" : : : "memory")</%def>

<%def name="load_tile(tile, place, pitch)" buffered="True">\
__asm__ volatile("tileloadd (%0,%1,1), %%tmm${tile}" : : "r"(${place}), "r"((long)${pitch}) : "memory")\
</%def>

<%def name="store_tile(tile, place, pitch)" buffered="True">\
__asm__ volatile("tilestored %%tmm${tile}, (%0,%1,1)" : : "r"(${place}), "r"((long)${pitch}) : "memory")\
</%def>

## sums[i][j] += left[i][p] · right[p][j], for the 16 words p. The int8 are signed.
<%def name="multiply_tiles(type, sums, left, right)" buffered="True">\
__asm__ volatile("${"tdpbssd" if type == "int8" else "tdpbf16ps"} %%tmm${right}, %%tmm${left}, %%tmm${sums}" : : : "memory")\
</%def>
