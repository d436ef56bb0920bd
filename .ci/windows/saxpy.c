/* Calls saxpy through each of the two libraries, and fails unless both results are right. */
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>

enum { N = 5000 };

void cblas_saxpy(int n, float alpha, const float *x, int x_inc, float *y, int y_inc);

static float x[N], y[N];

static int is_multiple_of_x(float factor, const char *what) {
  for (int i = 0; i < N; i++)
    if (y[i] != factor * x[i]) return printf("%s is wrong at %d\n", what, i), 0;
  return printf("%s is right\n", what), 1;
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  for (int i = 0; i < N; i++) x[i] = y[i] = (float)i;
  if (clGetPlatformIDs(1, &platform, NULL) ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL))
    return puts("there is no device"), 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem from = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
  cl_mem to = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof y, y, NULL);
  const int status = CLBlastSaxpy(N, 2, from, 0, 1, to, 0, 1, &queue, NULL);
  if (status) return printf("CLBlastSaxpy has returned %d\n", status), 1;
  clEnqueueReadBuffer(queue, to, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL);
  if (!is_multiple_of_x(3, "CLBlastSaxpy")) return 1;
  cblas_saxpy(N, 4, x, 1, y, 1);
  return !is_multiple_of_x(7, "cblas_saxpy");
}
