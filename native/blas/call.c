#include "blas/call.h"

#define SWAP(type, one, other) \
  do {                         \
    type kept = one;           \
    one = other;               \
    other = kept;              \
  } while (0)

static blas_operand *operand_named(blas_call *call, const char *name) {
  for (blas_operand *one = call->operands; one < call->operands + BLAS_MOST_OPERANDS; one++)
    if (one->name && strcmp(one->name, name) == 0) return one;
  return NULL;
}

static void swap_names(blas_call *call, const char *first, const char *second) {
  blas_operand *one = operand_named(call, first), *other = operand_named(call, second);
  if (one && other) SWAP(const char *, one->name, other->name);
}

static void conjugate(blas_call *call, const char *name) {
  blas_operand *one = operand_named(call, name);
  if (one) one->is_conjugated = 1;
}

static int transposed(int trans) { return trans == BLAS_NO_TRANS ? BLAS_TRANS : BLAS_NO_TRANS; }

/* Read by columns, the memory of a row-major matrix holds its transpose. If the result is a vector,
 * the routine transposes that back. Otherwise it computes the result's transpose. */
static void transpose_call(blas_call *call) {
  if (has_m(call)) SWAP(long long, call->m, call->n);
  SWAP(long long, call->kl, call->ku);
  if (call->uplo) call->uplo = BLAS_UPPER + BLAS_LOWER - call->uplo;
  if (call->side) call->side = BLAS_LEFT + BLAS_RIGHT - call->side;
  switch (call->family) {
    case BLAS_TIMES_VECTOR:
      if (call->trans_a) call->trans_a = transposed(call->trans_a);
      if (call->is_hermitian) conjugate(call, "a");
      break;
    case BLAS_OUTER_PRODUCT:
      swap_names(call, "x", "y");
      if (call->is_hermitian) conjugate(call, "x");
      if (call->is_hermitian) conjugate(call, "y");
      break;
    case BLAS_PRODUCT:
      swap_names(call, "a", "b");
      SWAP(int, call->trans_a, call->trans_b);
      break;
    case BLAS_RANK_UPDATE:
      swap_names(call, "a", "b");
      call->trans_a = transposed(call->trans_a);
      break;
    default: break;
  }
}

/* Makes each conjugation a property of its operand, which it keeps through any transposition. */
static void note_conjugations(blas_call *call) {
  if (!is_complex(call) || call->family == BLAS_RANK_UPDATE) return;
  if (call->trans_a == BLAS_CONJ_TRANS) conjugate(call, "a");
  if (call->trans_b == BLAS_CONJ_TRANS) conjugate(call, "b");
}

/* A rank update conjugates what it transposes if it is Hermitian, whatever its letter says. */
static void settle_rank_update(blas_call *call) {
  if (call->trans_a == BLAS_NO_TRANS) return;
  call->trans_a = call->is_hermitian ? BLAS_CONJ_TRANS : BLAS_TRANS;
  if (call->is_hermitian) conjugate(call, "a");
  if (call->is_hermitian) conjugate(call, "b");
}

static const char *letter_of(int trans) {
  return trans == BLAS_TRANS ? "T" : trans == BLAS_CONJ_TRANS ? "C" : "N";
}

static void fill_in(const blas_call *from, clgt_call *to) {
  *to = clgt_new_call(from->operation);
  to->precision = from->precision;
  to->m = from->m;
  to->n = from->n;
  to->k = from->k;
  to->kl = from->kl;
  to->ku = from->ku;
  if (from->is_batched) to->batch = from->batch;
  to->side = from->side == BLAS_RIGHT ? "R" : "L";
  to->uplo = from->uplo == BLAS_UPPER ? "U" : "L";
  to->diag = from->diag == BLAS_UNIT ? "U" : "N";
  to->trans_a = letter_of(from->trans_a);
  to->trans_b = letter_of(from->trans_b);
  to->alpha = from->alpha[0];
  to->alpha_imaginary = from->alpha[1];
  to->beta = from->beta[0];
  to->beta_imaginary = from->beta[1];
}

int to_column_major(const blas_call *given, column_major_call *result) {
  blas_call call = *given;
  note_conjugations(&call);
  if (call.layout == BLAS_ROW_MAJOR) transpose_call(&call);
  if (call.family == BLAS_RANK_UPDATE) settle_rank_update(&call);
  if (call.family == BLAS_MATRIX_COPY) {
    call.operation = call.trans_a == BLAS_NO_TRANS ? "copy" : "transpose";
    call.trans_a = 0;
  }
  fill_in(&call, &result->call);
  memset(result->buffers, 0, sizeof result->buffers);
  if (!(result->form = clgt_form_of(&result->call))) return 0;
  int i = 0;
  for (; i < BLAS_MOST_OPERANDS && call.operands[i].name; i++) {
    clgt_operand *operand = &result->operands[i];
    if (!clgt_operand_of(&result->call, result->form, call.operands[i].name, operand)) return 0;
    if (call.operands[i].is_conjugated) *operand->conjugate = 1;
    result->buffers[i].name = operand->declared->name;
  }
  result->operand_count = i;
  return 1;
}

void place_operand(column_major_call *call, int i, cl_mem buffer, long long offset, long long step,
                   long long stride) {
  const clgt_operand *operand = &call->operands[i];
  call->buffers[i].buffer = buffer;
  *operand->offset = offset;
  if (operand->step) *operand->step = step;
  if (operand->stride && call->call.batch > 1) *operand->stride = stride;
}

void add_buffer(column_major_call *call, const char *name, cl_mem buffer) {
  named_buffer *last = call->buffers;
  while (last->name) last++;
  *last = (named_buffer){name, buffer};
}

/* Makes a GEMM take a contiguous row as the column that it also is, as blas.gemm does. The kernels
 * read a column faster, and the call is the same problem however it is spelt. */
static void take_rows_as_columns(column_major_call *whole) {
  clgt_call *call = &whole->call;
  if (call->m == 1 && call->n > 1 && call->c_ld == 1) {
    const char *trans_a = *call->trans_b == 'N' ? "T" : "N";
    call->trans_b = *call->trans_a == 'N' ? "T" : "N";
    call->trans_a = trans_a;
    SWAP(long long, call->m, call->n);
    SWAP(long long, call->a_offset, call->b_offset);
    SWAP(long long, call->a_ld, call->b_ld);
    SWAP(long long, call->a_stride, call->b_stride);
    SWAP(long long, call->a_conjugate, call->b_conjugate);
    SWAP(const char *, whole->buffers[0].name, whole->buffers[1].name);
    call->c_ld = call->m;
  }
  if (call->n == 1 && *call->trans_b != 'N' && call->b_ld == 1) {
    call->trans_b = "N";
    call->b_ld = call->k;
  }
}

cl_int enqueue_call(cl_command_queue queue, column_major_call *call, cl_event after,
                    cl_event *event) {
  if (strcmp(call->call.routine, "xgemm") == 0) take_rows_as_columns(call);
  return runtime_enqueue(queue, &(runtime_call){&call->call, call->buffers, after, event});
}

blas_call rotation_call(const blas_call *given, int inputs, void *rotation) {
  blas_call call = *given;
  call.n = 1;
  memset(call.operands + inputs, 0, (size_t)(BLAS_MOST_OPERANDS - inputs) * sizeof *call.operands);
  call.operands[inputs] = (blas_operand){.name = "rotation", .memory = rotation, .step = 1};
  return call;
}
