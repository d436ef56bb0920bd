/* Runs the device's GEMM from an exported header, through plain OpenCL, and checks the result.
 *
 *   python -m clgemm_tuner db export --routine xgemm --precision 16,32 --output clgemm_tuner.h
 *   cc -std=c99 -O2 -I. examples/gemm_in_c.c -lOpenCL -lm -o gemm_in_c
 *   ./gemm_in_c [16|32|64 [M N K [PART OF A DEVICE'S NAME]]]
 */
#include <math.h>

#include "opencl_host.h"

#define MOST_CHECKED_PRODUCTS 2e8

/* Returns a random multiple of 1/8 from -1 to 1. These numbers are exact in half, and the sums of
 * their products are exact in float. */
static double drawn(void) { return (rand() % 17 - 8) / 8.0; }

static uint16_t to_half(double x) {
  int exponent;
  const int fraction = (int)(frexp(fabs(x), &exponent) * 2048) - 1024;
  return (uint16_t)(x == 0 ? 0 : (x < 0) << 15 | (exponent + 14) << 10 | fraction);
}

static double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  return exponent == 31 ? NAN : bits >> 15 ? -size : size;
}

static double element(const void *matrix, int precision, long long at) {
  if (precision == 16) return from_half(((const uint16_t *)matrix)[at]);
  return precision == 32 ? ((const float *)matrix)[at] : ((const double *)matrix)[at];
}

static void *random_matrix(const host *host, int precision, long long count, cl_mem *buffer) {
  const size_t size = (size_t)(count * precision / 8);
  void *matrix = allocate(size);
  for (long long i = 0; i < count; i++) {
    if (precision == 16) ((uint16_t *)matrix)[i] = to_half(drawn());
    if (precision == 32) ((float *)matrix)[i] = (float)drawn();
    if (precision == 64) ((double *)matrix)[i] = drawn();
  }
  cl_int status;
  *buffer = clCreateBuffer(host->context, CL_MEM_COPY_HOST_PTR, size, matrix, &status);
  require(status, "clCreateBuffer");
  return matrix;
}

int main(int count, char **words) {
  clgt_call call = clgt_new_call("xgemm");
  const int precision = call.precision = count > 1 ? atoi(words[1]) : 32;
  const long long m = call.m = count > 4 ? atoll(words[2]) : 512;
  const long long n = call.n = count > 4 ? atoll(words[3]) : 512;
  const long long k = call.k = count > 4 ? atoll(words[4]) : 512;
  call.alpha = 2;
  call.beta = -1;
  if ((precision != 16 && precision != 32 && precision != 64) || count == 3 || count == 4) {
    fprintf(stderr, "usage: %s [16|32|64 [M N K [DEVICE]]]\n", words[0]);
    return 2;
  }

  host host;
  clgt_answer answer;
  open_host(&host, count > 5 ? words[5] : "");
  const clgt_status status = clgt_lookup(&host.device, &call, &answer);
  if (status != CLGT_OK) {
    fprintf(stderr, "%s\n", clgt_status_text(status));
    return 1;
  }
  printf("%s\n%s: %s %s\n", host.device.name, answer.match, answer.variant, answer.parameters);

  operand operands[] = {{"a", NULL}, {"b", NULL}, {"c", NULL}, {NULL, NULL}};
  const void *a = random_matrix(&host, precision, m * k, &operands[0].buffer);
  const void *b = random_matrix(&host, precision, k * n, &operands[1].buffer);
  const void *c = random_matrix(&host, precision, m * n, &operands[2].buffer);
  const size_t size = (size_t)(m * n * precision / 8);
  void *result = allocate(size);
  launch(&host, &answer, operands);
  require(clEnqueueReadBuffer(host.queue, operands[2].buffer, CL_TRUE, 0, size, result, 0, NULL, NULL),
          "reading C");

  const long long step = (long long)((double)(m * n * k) / MOST_CHECKED_PRODUCTS) | 1;
  long long checked = 0, wrong = 0;
  for (long long at = 0; at < m * n; at += step, checked++) {
    double sum = 0;
    for (long long p = 0; p < k; p++)
      sum += element(a, precision, at % m + p * m) * element(b, precision, p + at / m * k);
    const double expected = call.alpha * sum + call.beta * element(c, precision, at);
    const double rounding = precision == 16 ? fabs(expected) / 1024 : 0;
    wrong += !(fabs(element(result, precision, at) - expected) <= rounding);
  }
  printf("%lld of %lld checked elements are wrong\n", wrong, checked);
  return wrong != 0;
}
