#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "generated/call.h"

#ifndef CLGT_FUNCTION
#define CLGT_FUNCTION static inline
#endif

/* An OpenCL device, as clGetDeviceInfo describes it. A null string counts as empty. */
typedef struct {
  const char *name, *vendor, *platform, *driver, *version; /* CL_DEVICE_NAME, and so on */
  const char *kind;                                        /* "gpu", "cpu" or "accelerator" */
  const char *extensions;
  const char *architecture; /* on NVIDIA, "sm_" and the compute capability, as in "sm_90" */
  long long compute_units, max_group_size, max_group_shape[3];
  long long local_bytes, global_bytes, max_buffer_bytes;
  long long vector_bytes;      /* 4 times CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT */
  unsigned long long features; /* bit i is set if clgt_probe(device, i) works */
  int is_only_a_name;          /* 0, unless clgt_named did not find the name */
} clgt_device;

/* These are private. */
struct clgt_tables;
struct clgt_choice_row;
struct clgt_database;

/* A kernel to build. Its address never changes, so it can be the key of a cache of programs. */
typedef struct {
  const char *name, *options;
  const char *step; /* if not null, the built binary must go through clgt_after_build */
  /* These are private. They say where its source is; null stands for the built-in tables. */
  int source;
  const struct clgt_tables *tables;
} clgt_kernel;

typedef enum { CLGT_OPERAND, CLGT_SCRATCH, CLGT_VALUE } clgt_argument_kind;

typedef struct {
  clgt_argument_kind kind;
  int type;         /* private */
  const char *name; /* the buffer's name; for a value, "alpha", "beta" or null */
  unsigned scratch; /* for CLGT_SCRATCH, the index into clgt_answer.scratch */
  size_t size;      /* for CLGT_VALUE, its size in bytes */
  union {
    int32_t int32;
    int64_t int64;
    float float32[2];
    double float64[2];
  } value;
} clgt_argument;

typedef struct {
  const clgt_kernel *kernel;
  const struct clgt_choice_row *choice; /* private: the candidate whose plan has this launch */
  unsigned dimensions, argument_count;
  size_t global_size[3], local_size[3];
  clgt_argument arguments[CLGT_MOST_ARGUMENTS];
} clgt_launch;

/* A temporary buffer, which need not be initialised. If its size is 0, pass a null buffer. */
typedef struct {
  const char *name;
  size_t size;
  long long owner; /* private: which of the called routines it belongs to */
} clgt_scratch;

/* A routine that loops over blocks, such as trsm, may have more launches than an answer holds. They
 * then come in several parts, which all use the same scratch buffers. */
typedef struct {
  const char *match; /* "exact", "nearest", "architecture", "vendor" or "default" */
  const char *variant, *parameters;
  const char *entry_device, *entry_driver; /* where it was tuned; null for a default */
  double entry_time_ms;
  unsigned launch_count, scratch_count;
  size_t part, part_count;                  /* `launches` holds this part, counted from 0 */
  clgt_launch launches[CLGT_MOST_LAUNCHES]; /* each must wait for the one before */
  clgt_scratch scratch[CLGT_MOST_SCRATCH];
  /* The rest of the members are private. */
  int writes_output_last; /* no launch before the last one changes an operand */
  const struct clgt_database *database;
  const clgt_device *device;
  const clgt_call *call;
  long long next[CLGT_MOST_LEVELS]; /* where the next part starts */
} clgt_answer;

/* An item of the problem of one of your own kernels, or one of its parameters. */
typedef struct {
  const char *name;
  long long number;
  const char *word; /* null for a whole number; otherwise the value as text, such as "0.5" */
} clgt_item;

/* The stored winner of one of your own kernels. Its pointers stay valid. */
typedef struct {
  const char *match;   /* "exact", "nearest", "architecture" or "vendor" */
  const char *defines; /* the parameters as build options, such as "-DTILE=8 -DWIDTH=4" */
  const clgt_item *parameters;
  unsigned parameter_count;
  const char *source_digest; /* the SHA-256 of the source that was tuned, in hexadecimal */
  const char *entry_device, *entry_driver;
  double entry_time_ms;
} clgt_kernel_answer;

typedef enum {
  CLGT_OK,
  CLGT_BAD_CALL,
  CLGT_BAD_DEVICE,
  CLGT_NOT_EXPORTED,
  CLGT_UNSUPPORTED,
  CLGT_NO_ENTRY
} clgt_status;

/* Returns the recorded device with this name. An unknown name gets a generic device, whose
 * answers may exceed the real device's limits. */
CLGT_FUNCTION clgt_device clgt_named(const char *name);

/* Returns the kernel that tests for feature i, where i < CLGT_PROBES, or null if the device lacks
 * the extension that the feature needs. */
CLGT_FUNCTION const clgt_kernel *clgt_probe(const clgt_device *device, unsigned i);

/* A probe's only argument is a buffer of `size` bytes, which starts as `initial`. The device has
 * the feature if the probe builds, and if this launch leaves `expected` in the buffer. */
typedef struct {
  size_t global_size, local_size, size;
  const char *initial, *expected;
} clgt_probe_launch;
CLGT_FUNCTION const clgt_probe_launch *clgt_launch_of_probe(unsigned i);

/* Returns a call with precision 32, alpha 1, beta 0, a batch of 1, and L or N for its side,
 * triangle, transposes and diagonal. The caller must set the sizes. */
CLGT_FUNCTION clgt_call clgt_new_call(const char *routine);

/* Chooses the kernel for a call, and fills in the answer with the scratch buffers of the whole
 * call, and the first part of its launches. */
CLGT_FUNCTION clgt_status clgt_lookup(const clgt_device *device, const clgt_call *call,
                                      clgt_answer *answer);
CLGT_FUNCTION const char *clgt_status_text(clgt_status status);

/* Replaces the answer's launches with the next part and returns 1, or returns 0 after the last
 * part. The device and the call that were looked up must still exist, unchanged. */
CLGT_FUNCTION int clgt_next_part(clgt_answer *answer);

/* Finds the parameters of a kernel that tune_kernel has stored under `name`, for a problem of
 * `count` items in any order. clgt_parameter returns one of them, or null for an unknown name. */
CLGT_FUNCTION clgt_status clgt_lookup_kernel(const clgt_device *device, const char *name,
                                             const clgt_item *problem, unsigned count,
                                             clgt_kernel_answer *answer);
CLGT_FUNCTION const clgt_item *clgt_parameter(const clgt_kernel_answer *answer, const char *name);

/* clgt_source gives a kernel's source. clgt_after_build rewrites the binary of a kernel that has a
 * step; create a program from the result, and build that. Both return the full length of the
 * result, write at most `room` bytes of it, and add no terminating zero. */
CLGT_FUNCTION size_t clgt_source(const clgt_kernel *kernel, char *result, size_t room);
CLGT_FUNCTION size_t clgt_after_build(const clgt_kernel *kernel, const char *binary, size_t size,
                                      char *result, size_t room);
