/* The error handlers and the scalar helpers of the reference BLAS, which run on the host. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cblas/other_libraries.h"
#include "cblas/xerbla.h"
#include "runtime/system.h"

int RowMajorStrg;

void xerbla_(const char *routine, const int *position, size_t routine_length) {
  const union {
    void *address;
    void (*call)(const char *, const int *, size_t);
  } hidden = {hidden_handler("xerbla_")};
  if (hidden.address) {
    hidden.call(routine, position, routine_length);
    return;
  }
  int length = 0; /* a caller in C may pass no length */
  while ((size_t)length < routine_length && length < 32 && isgraph((unsigned char)routine[length]))
    length++;
  say("parameter %d of %.*s is invalid", *position, length, routine);
}

void cblas_xerbla(int position, const char *routine, const char *format, ...) {
  const union {
    void *address;
    void (*call)(int, const char *, const char *, ...);
  } hidden = {hidden_handler("cblas_xerbla")};
  (void)format;
  if (hidden.address) hidden.call(position, routine, "");
  else say("parameter %d of %s is invalid", position, routine);
}

#pragma GCC visibility push(default)

void xerbla_array_(const char *routine, const int *length, const int *position) {
  xerbla_(routine, position, (size_t)*length);
}

int lsame_(const char *one, const char *other) {
  return toupper((unsigned char)*one) == toupper((unsigned char)*other);
}

float scabs1_(const float *z) { return fabsf(z[0]) + fabsf(z[1]); }
double dcabs1_(const double *z) { return fabs(z[0]) + fabs(z[1]); }
float cblas_scabs1(const void *z) { return scabs1_(z); }
double cblas_dcabs1(const void *z) { return dcabs1_(z); }

#pragma GCC visibility pop
