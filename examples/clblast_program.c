/* An ordinary program that calls CLBlast, and knows nothing of clgemm_tuner. It multiplies matrices
 * of ones, and prints the speed.
 *
 *     cc examples/clblast_program.c -o program -lclblast -lOpenCL
 *     ./program [M N K [PLATFORM DEVICE]]
 */
#define _POSIX_C_SOURCE 199309L
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 10, MOST_DEVICES = 16 };

static void require(int status, const char *what) {
  if (!status) return;
  fprintf(stderr, "%s failed with status %d\n", what, status);
  exit(1);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static cl_device_id device_at(cl_uint platform, cl_uint device) {
  cl_platform_id platforms[MOST_DEVICES];
  cl_device_id devices[MOST_DEVICES];
  cl_uint count;
  require(clGetPlatformIDs(MOST_DEVICES, platforms, &count) || platform >= count,
          "finding the platform (is an OpenCL driver installed?)");
  require(clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count) ||
              device >= count,
          "finding the device");
  return devices[device];
}

static cl_mem ones(cl_context context, cl_command_queue queue, size_t count) {
  const float one = 1;
  cl_int status;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, count * sizeof one, NULL, &status);
  require(status, "clCreateBuffer");
  require(
      clEnqueueFillBuffer(queue, buffer, &one, sizeof one, 0, count * sizeof one, 0, NULL, NULL),
      "filling");
  return buffer;
}

int main(int count, char **words) {
  size_t given[] = {1000, 700, 900, 0, 0};
  for (int i = 1; i < count && i <= 5; i++) given[i - 1] = strtoul(words[i], NULL, 10);
  const size_t m = given[0], n = given[1], k = given[2];
  cl_int status;
  cl_device_id device = device_at((cl_uint)given[3], (cl_uint)given[4]);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  require(status, "clCreateContext");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  require(status, "clCreateCommandQueue");
  cl_mem a = ones(context, queue, m * k), b = ones(context, queue, k * n),
         c = ones(context, queue, m * n);

  double began = 0;
  for (int call = -1; call < CALLS; call++) { /* the first one builds the kernels */
    if (call == 0) began = seconds();
    require(CLBlastSgemm(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 1,
                         a, 0, m, b, 0, k, 0, c, 0, m, &queue, NULL),
            "CLBlastSgemm");
    require(clFinish(queue), "clFinish");
  }
  const double gflops = 2e-9 * (double)m * (double)n * (double)k * CALLS / (seconds() - began);
  float last;
  require(clEnqueueReadBuffer(queue, c, CL_TRUE, (m * n - 1) * sizeof last, sizeof last, &last, 0,
                              NULL, NULL),
          "reading");
  printf("%zux%zux%zu: %.1f GFLOPS, and the result is %s\n", m, n, k, gflops,
         last == (float)k ? "right" : "WRONG");
  return last != (float)k;
}
