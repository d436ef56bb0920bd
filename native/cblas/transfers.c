#include "cblas/transfers.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "cblas/host_device.h"
#include "runtime/queue.h"
#include "runtime/system.h"

#define DRIVER_TIMEOUT_S 5
#define AFTER_A_FORK "OpenCL does not work after a fork"

/* The calls of all threads take turns, and share these buffers. */
static pthread_mutex_t host_lock = PTHREAD_MUTEX_INITIALIZER;
static queue_info queue;
static const char *why_no_queue;
static int has_started, is_child, has_lost_driver;
static size_t most_kept;
static struct {
  cl_mem buffer;
  size_t size;
} kept[BLAS_MOST_OPERANDS];

/* An operand as the runs of bytes that it has on the host. On the device they follow each other. */
typedef struct {
  char *start;
  size_t width, pitch, count;
} runs;

static runs runs_of(const blas_operand *given, const clgt_operand *operand) {
  const size_t size = (size_t)operand->declared->element_size, step = (size_t)llabs(given->step);
  const size_t rows = (size_t)operand->rows, columns = (size_t)operand->columns;
  if (operand->declared->kind == CLGT_MATRIX)
    return (runs){given->memory, rows * size, step * size, columns};
  if (operand->declared->kind == CLGT_VECTOR)
    return (runs){given->memory, size, step * size, step ? rows : 1};
  return (runs){given->memory, rows * size, rows * size, 1};
}

static int is_contiguous(runs r) { return r.count == 1 || r.pitch == r.width; }

static cl_int upload(cl_mem buffer, runs r) {
  const size_t origin[3] = {0}, region[] = {r.width, r.count, 1};
  if (is_contiguous(r))
    return clEnqueueWriteBuffer(queue.id, buffer, CL_FALSE, 0, r.width * r.count, r.start, 0, NULL,
                                NULL);
  return clEnqueueWriteBufferRect(queue.id, buffer, CL_FALSE, origin, origin, region, r.width, 0,
                                  r.pitch, 0, r.start, 0, NULL, NULL);
}

static cl_int download(cl_mem buffer, runs r) {
  const size_t origin[3] = {0}, region[] = {r.width, r.count, 1};
  if (is_contiguous(r))
    return clEnqueueReadBuffer(queue.id, buffer, CL_TRUE, 0, r.width * r.count, r.start, 0, NULL,
                               NULL);
  return clEnqueueReadBufferRect(queue.id, buffer, CL_TRUE, origin, origin, region, r.width, 0,
                                 r.pitch, 0, r.start, 0, NULL, NULL);
}

/* Returns how many bytes of run j the operand stores, and sets `first` to where they start. The
 * other triangle must not be written, since another thread may be using it. */
static size_t stored_part(const clgt_operand *operand, runs r, size_t j, size_t *first) {
  const size_t size = (size_t)operand->declared->element_size;
  *first = operand->declared->triangle == 'L' ? j * size : 0;
  return operand->declared->triangle == 'U' ? (j + 1) * size : r.width - *first;
}

static cl_int download_triangle(cl_mem buffer, runs r, const clgt_operand *operand) {
  cl_int status;
  char *whole = clEnqueueMapBuffer(queue.id, buffer, CL_TRUE, CL_MAP_READ, 0, r.width * r.count, 0,
                                   NULL, NULL, &status);
  if (status) return status;
  for (size_t j = 0, first; j < r.count; j++) {
    const size_t length = stored_part(operand, r, j, &first);
    memcpy(r.start + j * r.pitch + first, whole + j * r.width + first, length);
  }
  return clEnqueueUnmapMemObject(queue.id, buffer, whole, 0, NULL, NULL);
}

static void release_kept(int i) {
  if (kept[i].buffer) clReleaseMemObject(kept[i].buffer);
  kept[i].buffer = NULL;
  kept[i].size = 0;
}

static cl_int reserve(int i, size_t size) {
  cl_int status = CL_SUCCESS;
  if (size <= kept[i].size) return status;
  release_kept(i);
  kept[i].buffer = clCreateBuffer(queue.context, CL_MEM_READ_WRITE, size, NULL, &status);
  kept[i].size = status ? 0 : size;
  return status;
}

static int is_read(const blas_call *given, const column_major_call *call,
                   const clgt_operand *operand) {
  const int has_no_alpha = call->form->input_size && given->alpha[0] == 0 && given->alpha[1] == 0;
  const int has_no_beta = call->form->has_beta && given->beta[0] == 0 && given->beta[1] == 0;
  if (!operand->declared->is_written) return !has_no_alpha;
  /* The beta of rot is its sine, which scales nothing. */
  return operand->declared->is_read && !(has_no_beta && given->family != BLAS_ON_VECTORS);
}

static cl_int send_operand(const blas_call *given, column_major_call *call, int i) {
  const clgt_operand *operand = &call->operands[i];
  const long long step = given->operands[i].step, direction = (step > 0) - (step < 0);
  const runs r = runs_of(&given->operands[i], operand);
  cl_int status = reserve(i, r.width * r.count);
  if (!status && is_read(given, call, operand)) status = upload(kept[i].buffer, r);
  if (operand->declared->kind == CLGT_MATRIX)
    place_operand(call, i, kept[i].buffer, 0, operand->rows, 0);
  else place_operand(call, i, kept[i].buffer, step < 0 ? operand->rows - 1 : 0, direction, 0);
  return status;
}

static cl_int send_run_and_fetch(const blas_call *given, int *has_written) {
  column_major_call call;
  cl_int status = to_column_major(given, &call) ? CL_SUCCESS : RUNTIME_NOT_BUILT_IN;
  for (int i = 0; !status && i < call.operand_count; i++) status = send_operand(given, &call, i);
  if (!status) status = enqueue_call(queue.id, &call, NULL, NULL);
  if (!status) status = clFinish(queue.id); /* a driver may report a failed launch only now */
  for (int i = 0; !status && i < call.operand_count; i++) {
    const clgt_operand *operand = &call.operands[i];
    if (!operand->declared->is_written) continue;
    const runs r = runs_of(&given->operands[i], operand);
    *has_written |= is_read(given, &call, operand);
    status = operand->declared->triangle ? download_triangle(kept[i].buffer, r, operand)
                                         : download(kept[i].buffer, r);
  }
  if (status) clFinish(queue.id); /* the uploads may still be reading the caller's memory */
  size_t total = 0;
  for (int i = 0; i < BLAS_MOST_OPERANDS; i++) total += kept[i].size;
  for (int i = 0; i < BLAS_MOST_OPERANDS && (status || total > most_kept); i++) release_kept(i);
  return status;
}

static void note_fork(void) {
  is_child = 1;
  has_lost_driver = has_started;
}

__attribute__((constructor)) static void prepare_for_forks(void) { at_fork(NULL, NULL, note_fork); }

/* A child has none of the threads of a driver that its parent had started, and would wait forever.
 */
static int is_driver_running(void) {
  cl_event marker;
  cl_int state = CL_QUEUED;
  cl_mem buffer = clCreateBuffer(queue.context, CL_MEM_READ_WRITE, sizeof state, NULL, NULL);
  if (!buffer || clEnqueueFillBuffer(queue.id, buffer, &state, sizeof state, 0, sizeof state, 0,
                                     NULL, &marker))
    return 0;
  clFlush(queue.id);
  for (const double last = monotonic_seconds() + DRIVER_TIMEOUT_S;
       state > CL_COMPLETE && monotonic_seconds() < last; sched_yield())
    clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  clReleaseEvent(marker);
  clReleaseMemObject(buffer);
  return state == CL_COMPLETE;
}

static void start(void) {
  cl_ulong memory = 0;
  has_started = 1;
  cl_command_queue id = open_host_queue(&why_no_queue);
  if (!id || describe_queue(id, &queue)) return;
  clGetDeviceInfo(queue.device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
  most_kept = (size_t)(memory / 4);
  why_no_queue = is_child && !is_driver_running() ? AFTER_A_FORK : NULL;
}

static const char *status_text(cl_int status) {
  static _Thread_local char text[64];
  switch (status) {
    case CL_SUCCESS: return NULL;
    case RUNTIME_BAD_CALL: return "its sizes are beyond the kernels' limits";
    case RUNTIME_NOT_BUILT_IN: return "the library was exported without that routine or precision";
    case RUNTIME_NO_DOUBLE: return "the device lacks double precision";
    case RUNTIME_NO_KERNEL: return "no kernel fits the device";
    case CL_INVALID_BUFFER_SIZE: return "an operand is larger than the device's largest buffer";
    default: snprintf(text, sizeof text, "OpenCL gave the error %d", status); return text;
  }
}

const char *run_on_device(const blas_call *call, int *has_written) {
  fenv_t callers;
  if (has_lost_driver) return AFTER_A_FORK;
  pthread_mutex_lock(&host_lock);
  feholdexcept(&callers); /* or NumPy would report the driver's arithmetic as that of the call */
  if (!has_started) start();
  const char *fault =
      why_no_queue ? why_no_queue : status_text(send_run_and_fetch(call, has_written));
  fesetenv(&callers);
  pthread_mutex_unlock(&host_lock);
  return fault;
}

void fill_outputs_with_nan(const blas_call *given) {
  column_major_call call;
  const int filler =
      strcmp(given->operation, "xiamax") == 0 ? 0 : 0xFF; /* an index must stay valid */
  if (!to_column_major(given, &call)) return;
  for (int i = 0; i < call.operand_count; i++) {
    const runs r = runs_of(&given->operands[i], &call.operands[i]);
    for (size_t j = 0, first; call.operands[i].declared->is_written && j < r.count; j++) {
      const size_t length = stored_part(&call.operands[i], r, j, &first);
      memset(r.start + j * r.pitch + first, filler, length);
    }
  }
}
