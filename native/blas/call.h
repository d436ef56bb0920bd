/* A BLAS call as its caller gives it, and as the column-major call that the runtime takes. The
 * entry points of both libraries are generated, and only fill in a blas_call. */
#pragma once

#include "lookup/internal.h"
#include "runtime/runtime.h"

/* The values that CBLAS and CLBlast share. */
enum { BLAS_ROW_MAJOR = 101, BLAS_COLUMN_MAJOR };
enum { BLAS_NO_TRANS = 111, BLAS_TRANS, BLAS_CONJ_TRANS };
enum { BLAS_UPPER = 121, BLAS_LOWER };
enum { BLAS_NON_UNIT = 131, BLAS_UNIT };
enum { BLAS_LEFT = 141, BLAS_RIGHT };

/* What a routine computes, which says how a row-major call becomes a column-major one. */
typedef enum {
  BLAS_ON_VECTORS,
  BLAS_TIMES_VECTOR,  /* gemv, symv, trsv and so on */
  BLAS_OUTER_PRODUCT, /* ger, syr, syr2 */
  BLAS_PRODUCT,       /* gemm */
  BLAS_SIDED,         /* symm, trmm, trsm */
  BLAS_RANK_UPDATE,   /* syrk, syr2k */
  BLAS_MATRIX_COPY
} blas_family;

#define BLAS_MOST_OPERANDS 5

typedef struct {
  const char *name;               /* as the routine's Interface has it */
  void *memory;                   /* a cl_mem, or an address on the host */
  long long offset, step, stride; /* the step is an increment or a leading dimension */
  const size_t *offsets;          /* of each item, if a batch has those instead of a stride */
  int is_conjugated;
} blas_operand;

typedef struct {
  long long channels, height, width, kernel_h, kernel_w, pad_h, pad_w, stride_h, stride_w;
  long long dilation_h, dilation_w, kernels;
  int mode;
} blas_convolution;

/* What a routine lacks is 0. */
typedef struct {
  const char *operation;
  blas_family family;
  int precision, is_hermitian, is_batched;
  int layout, side, uplo, trans_a, trans_b, diag;
  long long m, n, k, kl, ku, batch;
  double alpha[2], beta[2];
  const void *alphas, *betas; /* of each item of a batch with offsets */
  blas_convolution convolution;
  blas_operand operands[BLAS_MOST_OPERANDS];
} blas_call;

/* `operands` are in the order of the caller's, but may have other names: a row-major GEMM passes
 * its A as B. Their pointers are into `call`, so this must not be copied. */
typedef struct {
  clgt_call call;
  const clgt_form_row *form;
  int operand_count;
  clgt_operand operands[BLAS_MOST_OPERANDS];
  named_buffer buffers[2 * BLAS_MOST_OPERANDS];
} column_major_call;

/* Fills in all but the operands' buffers, offsets and steps. The letters must be valid. Returns 0
 * if the library was exported without this routine or precision. */
int to_column_major(const blas_call *given, column_major_call *result);

/* Says where operand i is. The step and the stride are ignored if it has none. */
void place_operand(column_major_call *call, int i, cl_mem buffer, long long offset, long long step,
                   long long stride);

/* Adds a buffer that is not one of the caller's operands. */
void add_buffer(column_major_call *call, const char *name, cl_mem buffer);

cl_int enqueue_call(cl_command_queue queue, column_major_call *call, cl_event after,
                    cl_event *event);

/* A routine with a triangle has only n, unless it also has a general matrix on one side. */
static inline int has_m(const blas_call *call) {
  return call->family != BLAS_ON_VECTORS && (call->family == BLAS_SIDED || !call->uplo);
}

static inline int is_complex(const blas_call *call) { return call->precision > 64; }

/* The precision of a real number, or of one part of a complex one: 32 for 3232. */
static inline int real_precision(const blas_call *call) { return call->precision % 100; }
static inline size_t real_size(const blas_call *call) { return (size_t)real_precision(call) / 8; }
static inline size_t element_size(const blas_call *call) {
  return real_size(call) * (is_complex(call) ? 2 : 1);
}

/* The call of rotg or rotmg that the runtime takes: it reads the first `inputs` operands of
 * `given`, and writes all results to `rotation`. */
blas_call rotation_call(const blas_call *given, int inputs, void *rotation);

/* rotg's operands, and where its `rotation` has the new value of each. */
enum { ROTG_A, ROTG_B, ROTG_C, ROTG_S, ROTG_OPERANDS };
static const size_t rotg_results[] = {[ROTG_C] = 0, [ROTG_S] = 1, [ROTG_A] = 2, [ROTG_B] = 3};

/* rotmg's operands. Its `rotation` is param, and then the new d1, d2 and x1. */
enum { ROTMG_D1, ROTMG_D2, ROTMG_X1, ROTMG_Y1, ROTMG_PARAM };
enum { PARAM_LENGTH = 5, ROTMG_RESULTS = 8 };
