/* What the entry points of CBLAS and Fortran BLAS call. */
#pragma once

#include <stdatomic.h>

#include "blas/call.h"

typedef void (*any_function)(void);

/* One entry point. */
typedef struct {
  const char *symbol; /* such as "sgemm_" or "cblas_sgemm" */
  /* The parameters' names in order, each between spaces. They give the position of an error. */
  const char *parameters;
  _Atomic(any_function) other; /* the same function in the program's other BLAS, once it is found */
} host_entry;

/* These return null when the call is done. Otherwise the caller must pass it on to what they
 * return. */
typedef any_function host_routine(host_entry *entry, blas_call *call);

host_routine host_plain;
host_routine host_real_scal; /* csscal and zdscal */
host_routine host_dsdot;     /* which adds its result to alpha, as sdsdot does */
host_routine host_rotg, host_rotmg;

/* Returns the value in blas/call.h for a Fortran letter, or -1. `letters` are in their order. */
int from_letter(const char *given, const char *letters, int first);
