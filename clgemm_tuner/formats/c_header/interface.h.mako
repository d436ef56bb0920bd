<%! from clgemm_tuner.model.call_terms import NOT_GIVEN %>\
/* A null text counts as empty. */
typedef struct {
  const char *name, *vendor, *platform, *driver, *version; /* CL_DEVICE_NAME, and so on */
  const char *kind;                                        /* "gpu", "cpu" or "accelerator" */
  const char *extensions;
  const char *architecture; /* on NVIDIA's driver "sm_" and the compute capability, as in sm_90 */
  long long compute_units, max_group_size, max_group_shape[3];
  long long local_bytes, global_bytes, max_buffer_bytes;
  long long vector_bytes; /* 4 times CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT */
  unsigned long features; /* bit i is set if clgt_probe(device, i) builds */
  int is_only_a_name;     /* 0, unless clgt_named found no record of it */
} clgt_device;

#define CLGT_NOT_GIVEN (${NOT_GIVEN}LL)

/* Column-major, as in BLAS. Start from clgt_new_call, and set the fields by name. */
typedef struct {
  const char *routine;
  long long ${", ".join(fields.sizes)}; /* from 1 upwards; a routine's others stay as they start */
% for name, usual in fields.options.items():
  ${"int " if isinstance(usual, int) else "const char *"}${name};
% endfor
  double alpha, alpha_imaginary, beta, beta_imaginary;
  /* In elements. What stays CLGT_NOT_GIVEN is tightly packed, and starts with its buffer. */
% for operand in dict.fromkeys(name.split("_")[0] for name in fields.places):
  long long ${", ".join(name for name in fields.places if name.startswith(operand + "_"))};
% endfor
} clgt_call;

/* Each has one address, by which a host can keep its built program. */
typedef struct {
  const char *name, *options;
  const char *step; /* if not null, the built binary must go through clgt_after_build */
  int source;       /* for clgt_source */
} clgt_kernel;

typedef enum { CLGT_OPERAND, CLGT_SCRATCH, CLGT_VALUE } clgt_argument_kind;

typedef struct {
  clgt_argument_kind kind;
  const char *name; /* of a buffer; of a value "alpha", "beta" or null */
  unsigned scratch; /* which of the answer's, for CLGT_SCRATCH */
  size_t size;      /* of the value */
  union {
    int32_t int32;
    int64_t int64;
    float float32[2];
    double float64[2];
  } value;
} clgt_argument;

typedef struct {
  const clgt_kernel *kernel;
  unsigned dimensions, argument_count;
  size_t global_size[3], local_size[3];
  clgt_argument arguments[${plans.most_arguments}];
} clgt_launch;

/* It needs no first contents. With a size of 0, kernels get a null buffer. */
typedef struct {
  const char *name;
  size_t size;
} clgt_scratch;

#define CLGT_MOST_SCRATCH ${plans.most_scratch}

typedef struct {
  const char *match; /* "exact", "nearest", "architecture", "vendor" or "default" */
  const char *variant, *parameters;
  const char *entry_device, *entry_driver; /* where the entry won; null for a default */
  double entry_time_ms;
  unsigned launch_count, scratch_count;
  clgt_launch launches[${plans.most_launches}]; /* each must wait for the one before */
  clgt_scratch scratch[CLGT_MOST_SCRATCH];
} clgt_answer;

typedef enum {
  CLGT_OK,
  CLGT_BAD_CALL,
  CLGT_BAD_DEVICE,
  CLGT_NOT_EXPORTED,
  CLGT_UNSUPPORTED
} clgt_status;

/* The device as it was recorded. An unknown name gets answers that may be beyond its limits. */
static inline clgt_device clgt_named(const char *name);

/* For i below CLGT_PROBES: a kernel to build but never to launch, or null if the device lacks it. */
#define CLGT_PROBES ${len(tables.probes)}
static inline const clgt_kernel *clgt_probe(const clgt_device *device, unsigned i);

/* Precision 32, no transposes, alpha 1, beta 0 and a batch of 1. The sizes are yet to be set. */
static inline clgt_call clgt_new_call(const char *routine);

static inline clgt_status clgt_lookup(const clgt_device *device, const clgt_call *call,
                                      clgt_answer *answer);
static inline const char *clgt_status_text(clgt_status status);

/* These two return the length of the result, and write as much of it as there is room for. They add
 * no terminating zero. After the second, create a program from its result, and build that. */
static inline size_t clgt_source(const clgt_kernel *kernel, char *result, size_t room);
static inline size_t clgt_after_build(const clgt_kernel *kernel, const char *binary, size_t size,
                                      char *result, size_t room);
