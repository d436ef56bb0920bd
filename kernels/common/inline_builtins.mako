## Macros that replace OpenCL's built-in functions in inner loops. Some compilers, such as the one
## in PoCL's wheel, never inline a built-in function, and each call then spills every accumulator.
##
## LOAD_VECTOR and STORE_VECTOR replace vloadn and vstoren, for the address space `space`.
## LOAD_HALVES and STORE_HALVES replace vload_halfn and vstore_halfn. MIN and MAX evaluate an
## argument twice. SHUFFLE keeps a shuffle of two vectors as one instruction of AVX-512, where clang
## would compile the plain expression to several.
<%def name="define()">\
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#ifdef __clang__
#define UNALIGNED(vector, bytes) struct __attribute__((packed, aligned(bytes))) { vector all; }
#define LOAD_VECTOR(space, type, n, p) (((space const UNALIGNED(type##n, sizeof(type))*)(p))->all)
#define STORE_VECTOR(space, type, n, v, p) (((space UNALIGNED(type##n, sizeof(type))*)(p))->all = (v))
#define CONVERT_VECTOR(type, n, v) __builtin_convertvector(v, type##n)
#else
#define LOAD_VECTOR(space, type, n, p) vload##n(0, (space const type*)(p))
#define STORE_VECTOR(space, type, n, v, p) vstore##n(v, 0, (space type*)(p))
#define CONVERT_VECTOR(type, n, v) convert_##type##n(v)
#endif
#if defined(__clang__) && defined(__AVX512F__)
#define SHUFFLE(operands_and_lanes, plainly) __builtin_shufflevector operands_and_lanes
#else
#define SHUFFLE(operands_and_lanes, plainly) plainly
#endif
% if "half" in (element.a_type, element.c_type):
#if defined(__clang__) && defined(__F16C__)
%   for n in (2, 4, 8, 16):
typedef __fp16 halves${n} __attribute__((ext_vector_type(${n})));
%   endfor
#define LOAD_HALF(p) __builtin_load_halff(p)
#define STORE_HALF(v, p) __builtin_store_halff(v, p)
#define LOAD_HALVES(n, p) CONVERT_VECTOR(float, n, ((__global const UNALIGNED(halves##n, 2)*)(p))->all)
#define STORE_HALVES(n, v, p) (((__global UNALIGNED(halves##n, 2)*)(p))->all = CONVERT_VECTOR(halves, n, v))
#else
#define LOAD_HALF(p) vload_half(0, p)
#define STORE_HALF(v, p) vstore_half(v, 0, p)
#define LOAD_HALVES(n, p) vload_half##n(0, p)
#define STORE_HALVES(n, v, p) vstore_half##n(v, 0, p)
#endif
% endif
</%def>
