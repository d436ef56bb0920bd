#include "clblast/checks.h"

typedef struct {
  const char *name;
  CLBlastStatusCode invalid, bad_step, too_small;
} operand_codes;

#define OF_MATRIX(X) CLBlastInvalidMatrix##X, CLBlastInvalidLeadDim##X, CLBlastInsufficientMemory##X
#define OF_VECTOR(X) \
  CLBlastInvalidVector##X, CLBlastInvalidIncrement##X, CLBlastInsufficientMemory##X

/* In the order in which CLBlast checks them. The last row is for any other operand. */
static const operand_codes codes[] = {
    {"a", OF_MATRIX(A)},
    {"b", OF_MATRIX(B)},
    {"c", OF_MATRIX(C)},
    {"x", OF_VECTOR(X)},
    {"y", OF_VECTOR(Y)},
    {"z", OF_VECTOR(Y)},
    {"image", OF_MATRIX(A)},
    {"weights", OF_MATRIX(B)},
    {"columns", OF_MATRIX(B)},
    {"out", OF_MATRIX(C)},
    {NULL, CLBlastInvalidVectorScalar, CLBlastInvalidValue, CLBlastInsufficientMemoryScalar}};

static const operand_codes *codes_of(const blas_operand *operand) {
  const operand_codes *row = codes;
  while (row->name && strcmp(row->name, operand->name) != 0) row++;
  return row;
}

CLBlastStatusCode check_buffer(const blas_operand *operand, double elements, size_t size_of_one) {
  size_t size;
  if (!operand->memory ||
      clGetMemObjectInfo(operand->memory, CL_MEM_SIZE, sizeof size, &size, NULL))
    return codes_of(operand)->invalid;
  const double needed = ((double)(size_t)operand->offset + elements) * (double)size_of_one;
  return needed > (double)size ? codes_of(operand)->too_small : CLBlastSuccess;
}

/* Returns how far the last item of a batch lies after the operand's offset. */
static double batch_span(const blas_call *call, const blas_operand *operand) {
  size_t largest = 0;
  if (!call->is_batched) return 0;
  if (!operand->offsets) return (double)(call->batch - 1) * (double)(size_t)operand->stride;
  for (long long i = 0; i < call->batch; i++)
    if (operand->offsets[i] > largest) largest = operand->offsets[i];
  return (double)largest;
}

static CLBlastStatusCode check_operand(const blas_call *call, const blas_operand *given,
                                       const clgt_operand *operand) {
  const double step = (double)(size_t)given->step;
  const double rows = (double)operand->rows, columns = (double)operand->columns;
  const int kind = operand->declared->kind;
  if (kind == CLGT_VECTOR ? step == 0 : kind == CLGT_MATRIX && step < rows)
    return codes_of(given)->bad_step;
  const double elements = kind == CLGT_VECTOR ? (rows - 1) * step + 1 : (columns - 1) * step + rows;
  return check_buffer(given, batch_span(call, given) + elements,
                      (size_t)operand->declared->element_size);
}

static int is_unset_or_between(int value, int first, int last) {
  return !value || (value >= first && value <= last);
}

static int has_valid_letters(const blas_call *call) {
  return is_unset_or_between(call->layout, BLAS_ROW_MAJOR, BLAS_COLUMN_MAJOR) &&
         is_unset_or_between(call->side, BLAS_LEFT, BLAS_RIGHT) &&
         is_unset_or_between(call->uplo, BLAS_UPPER, BLAS_LOWER) &&
         is_unset_or_between(call->diag, BLAS_NON_UNIT, BLAS_UNIT) &&
         is_unset_or_between(call->trans_a, BLAS_NO_TRANS, BLAS_CONJ_TRANS) &&
         is_unset_or_between(call->trans_b, BLAS_NO_TRANS, BLAS_CONJ_TRANS);
}

CLBlastStatusCode check_and_place(const blas_call *given, column_major_call *result) {
  if (!has_valid_letters(given)) return CLBlastInvalidValue;
  if (given->is_batched && given->batch < 1) return CLBlastInvalidBatchCount;
  if (!to_column_major(given, result)) return CLBlastNotImplemented;
  for (int i = 0; i < result->operand_count; i++)
    if (result->operands[i].rows < 1 || result->operands[i].columns < 1)
      return CLBlastInvalidDimension;
  CLBlastStatusCode status = CLBlastSuccess;
  const operand_codes *first_failed = NULL;
  for (int i = 0; i < result->operand_count; i++) {
    const blas_operand *one = &given->operands[i];
    if (given->is_batched && result->operands[i].declared->is_written && !one->offsets &&
        !one->stride)
      return CLBlastInvalidDimension;
    const CLBlastStatusCode its = check_operand(given, one, &result->operands[i]);
    if (its && (!first_failed || codes_of(one) < first_failed)) {
      first_failed = codes_of(one);
      status = its;
    }
    place_operand(result, i, one->memory, one->offset, one->step, one->stride);
  }
  return status;
}

CLBlastStatusCode clblast_status(cl_int runtime_status) {
  switch (runtime_status) {
    case RUNTIME_BAD_CALL: return CLBlastInvalidDimension;
    case RUNTIME_NOT_BUILT_IN: return CLBlastNotImplemented;
    case RUNTIME_NO_DOUBLE: return CLBlastNoDoublePrecision;
    case RUNTIME_NO_KERNEL: return CLBlastDatabaseError;
    default: return (CLBlastStatusCode)runtime_status;
  }
}
