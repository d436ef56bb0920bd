/* The special cases of the reference BLAS, and the choice between the device and another BLAS. */
#include "cblas/host.h"

#include <stdlib.h>

#include "cblas/arguments.h"
#include "cblas/other_libraries.h"
#include "cblas/transfers.h"
#include "runtime/os.h"
#include "runtime/system.h"

/* Returns the entry's function in the BLAS that the program would use without this one, or null. */
static any_function other_blas(host_entry *entry) {
  any_function function = entry->other;
  if (function) return function;
  void *symbol = function_of_other_blas(entry->symbol);
  if (!symbol) return NULL;
  memcpy(&function, &symbol, sizeof function);
  return entry->other = function;
}

/* Returns whether CLGEMM_TUNER_MIN_SIZE leaves the call to the other BLAS. */
static int is_too_small(const blas_call *call) {
  static atomic_llong cached = -1;
  if (cached < 0) {
    char *text = os_variable("CLGEMM_TUNER_MIN_SIZE");
    const long long size = text ? strtoll(text, NULL, 10) : 0;
    free(text);
    cached = size > 0 ? size : 0;
  }
  const double least = (double)cached, m = (double)call->m, n = (double)call->n,
               k = (double)call->k;
  const double volume = call->family == BLAS_PRODUCT       ? m * n * k
                        : call->family == BLAS_RANK_UPDATE ? n * n * k
                        : call->family == BLAS_SIDED ? m * n * (call->side == BLAS_LEFT ? m : n)
                                                     : 0;
  return volume < least * least * least;
}

static any_function other_if_small(host_entry *entry, const blas_call *call) {
  return is_too_small(call) ? other_blas(entry) : NULL;
}

/* BLAS cannot return an error. So a call that has failed goes to the other BLAS, or gives NaN. */
static any_function fall_back(const char *fault, host_entry *entry, const blas_call *call,
                              int has_written) {
  static atomic_flag has_warned = ATOMIC_FLAG_INIT;
  if (!fault) return NULL;
  const any_function other = has_written ? NULL : other_blas(entry);
  if (!other) {
    say("error: %s has no result, because %s", entry->symbol, fault);
    fill_outputs_with_nan(call);
  } else if (!atomic_flag_test_and_set(&has_warned)) {
    say("warning: the system's BLAS runs %s, and any later call that fails, because %s",
        entry->symbol, fault);
  }
  return other;
}

static int is_operation(const blas_call *call, const char *name) {
  return strcmp(call->operation, name) == 0;
}

static int is_number(const double *scalar, double real) {
  return scalar[0] == real && scalar[1] == 0;
}

/* Returns whether the reference BLAS would return at once. */
static int does_nothing(const host_entry *entry, const blas_call *call) {
  const int has_beta = strstr(entry->parameters, " beta ") != NULL;
  if (call->n < 1 || (has_m(call) && call->m < 1)) return 1;
  if (is_operation(call, "xscal") || is_operation(call, "xasum") || is_operation(call, "xiamax"))
    return call->operands[0].step < 1;
  if (is_operation(call, "xaxpy") || call->family == BLAS_OUTER_PRODUCT)
    return is_number(call->alpha, 0);
  return call->family != BLAS_ON_VECTORS && has_beta && is_number(call->alpha, 0) &&
         is_number(call->beta, 1);
}

/* With an increment of 0, a routine of level 1 writes one element again and again. */
static int rewrites_an_element(const blas_call *call) {
  const int writes_x =
      is_operation(call, "xswap") || is_operation(call, "xrot") || is_operation(call, "xrotm");
  const int writes_y = writes_x || is_operation(call, "xaxpy") || is_operation(call, "xcopy");
  return call->n > 1 &&
         ((writes_x && !call->operands[0].step) || (writes_y && !call->operands[1].step));
}

static const char *run_by_element(const blas_call *whole, int *has_written) {
  const long long size = (long long)element_size(whole);
  const char *fault = NULL;
  for (long long i = 0; i < whole->n && !fault; i++) {
    blas_call one = *whole;
    one.n = 1;
    for (blas_operand *x = one.operands; x < one.operands + 2; x++) {
      x->memory = (char *)x->memory + (x->step < 0 ? i - (whole->n - 1) : i) * x->step * size;
      x->step = 1;
    }
    fault = run_on_device(&one, has_written);
  }
  return fault;
}

any_function host_plain(host_entry *entry, blas_call *call) {
  int has_written = 0;
  if (report_invalid_argument(entry, call)) return NULL;
  if ((call->family == BLAS_PRODUCT || call->family == BLAS_RANK_UPDATE) && call->k == 0) {
    call->k = 1; /* a sum of no terms only scales C, as an alpha of 0 does */
    call->alpha[0] = call->alpha[1] = 0;
  }
  if (does_nothing(entry, call)) return NULL;
  const any_function other = other_if_small(entry, call);
  if (other) return other;
  const char *fault = rewrites_an_element(call) ? run_by_element(call, &has_written)
                                                : run_on_device(call, &has_written);
  return fall_back(fault, entry, call, has_written);
}

/* Scales the parts as real numbers, since a complex product would turn infinity into NaN. */
any_function host_real_scal(host_entry *entry, blas_call *call) {
  int has_written = 0;
  const any_function other = other_if_small(entry, call);
  if (other || does_nothing(entry, call)) return other;
  blas_call parts = *call;
  blas_operand *x = &parts.operands[0];
  const int is_contiguous = x->step == 1;
  parts.precision = real_precision(call);
  if (is_contiguous) parts.n *= 2;
  else x->step *= 2; /* the real parts first, and then the imaginary ones */
  const char *fault = run_on_device(&parts, &has_written);
  x->memory = (char *)x->memory + real_size(call);
  if (!fault && !is_contiguous) fault = run_on_device(&parts, &has_written);
  return fall_back(fault, entry, call, has_written);
}

any_function host_dsdot(host_entry *entry, blas_call *call) {
  int has_written = 0;
  double *result = call->operands[2].memory;
  const size_t n = (size_t)call->n;
  const any_function other = other_if_small(entry, call);
  *result = call->alpha[0];
  if (other || call->n < 1) return other;
  double *wide = malloc(2 * n * sizeof *wide);
  blas_call in_double = *call;
  in_double.precision = 64;
  for (size_t v = 0; v < 2; v++) {
    const float *x = call->operands[v].memory;
    const long long step = call->operands[v].step, first = step < 0 ? 1 - call->n : 0;
    for (size_t i = 0; wide && i < n; i++) wide[v * n + i] = x[(first + (long long)i) * step];
    in_double.operands[v].memory = wide ? wide + v * n : NULL;
    in_double.operands[v].step = 1;
  }
  const char *fault = wide ? run_on_device(&in_double, &has_written) : "there is no memory";
  free(wide);
  const any_function instead = fall_back(fault, entry, &in_double, 0);
  *result += call->alpha[0];
  return instead;
}

/* Generates a rotation from the first `inputs` operands. */
static any_function generate(host_entry *entry, const blas_call *given, int inputs,
                             double rotation[ROTMG_RESULTS]) {
  int has_written = 0;
  const any_function other = other_if_small(entry, given);
  if (other) return other;
  memset(rotation, 0xFF, ROTMG_RESULTS * sizeof *rotation); /* NaN, in case it fails */
  blas_call call = rotation_call(given, inputs, rotation);
  return fall_back(run_on_device(&call, &has_written), entry, &call, 0);
}

any_function host_rotg(host_entry *entry, blas_call *call) {
  double rotation[ROTMG_RESULTS];
  const size_t size = element_size(call);
  const any_function other = generate(entry, call, ROTG_C, rotation);
  for (int i = 0; i < ROTG_OPERANDS && !other; i++) {
    if (i == ROTG_B && is_complex(call)) continue; /* it is only read */
    memcpy(call->operands[i].memory, (char *)rotation + rotg_results[i] * size,
           i == ROTG_C ? real_size(call) : size);
  }
  return other;
}

/* Whether rotm reads this element of a param. The others are left as they are. */
static int is_stored(double flag, size_t i) {
  const int is_on_diagonal = i == 1 || i == 4;
  return i == 0 || (flag == 0 ? !is_on_diagonal : flag == 1 ? is_on_diagonal : flag != -2);
}

any_function host_rotmg(host_entry *entry, blas_call *call) {
  union {
    double wide[ROTMG_RESULTS];
    float narrow[ROTMG_RESULTS];
  } rotation;
  const size_t size = real_size(call);
  const any_function other = generate(entry, call, ROTMG_PARAM, rotation.wide);
  if (other) return other;
  const char *results = (const char *)&rotation;
  const double flag = size == sizeof(float) ? rotation.narrow[0] : rotation.wide[0];
  for (size_t i = ROTMG_D1; i <= ROTMG_X1; i++)
    memcpy(call->operands[i].memory, results + (PARAM_LENGTH + i) * size, size);
  for (size_t i = 0; i < PARAM_LENGTH; i++)
    if (is_stored(flag, i))
      memcpy((char *)call->operands[ROTMG_PARAM].memory + i * size, results + i * size, size);
  return NULL;
}
