/* Checks a call as CLBlast does, and gives its status codes. */
#pragma once

#include "blas/call.h"
#include "clblast/exported.h"

/* Returns CLBlast's status for the operand if its buffer is invalid, or lacks this many elements
 * after its offset. The count is a double, so that it cannot overflow. */
CLBlastStatusCode check_buffer(const blas_operand *operand, double elements, size_t size_of_one);

/* Checks the sizes, the steps and the buffers, and then fills in all of `result`. */
CLBlastStatusCode check_and_place(const blas_call *given, column_major_call *result);

CLBlastStatusCode clblast_status(cl_int runtime_status);
