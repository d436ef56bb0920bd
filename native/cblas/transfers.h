/* Runs a call on host memory: copies its operands to the device, and its outputs back. */
#pragma once

#include "blas/call.h"

/* Returns null, or why the call could not be run. `has_written` is set once an operand that the
 * call reads may have changed. The call must be valid, and have something to compute. */
const char *run_on_device(const blas_call *call, int *has_written);

/* Fills the call's outputs with NaN, so that a failure cannot pass for a result. It cannot do that
 * for a routine that the export has left out. */
void fill_outputs_with_nan(const blas_call *call);
