## Evaluates a plan for a call, which gives its launches and scratch buffers.
<%! from clgemm_tuner.interop.c_header.plan_tables import ARGUMENT_TYPES %>\
enum { ${", ".join(f"CLGT_IS_{name.upper()}" for name in ARGUMENT_TYPES)} };

/* Fills in a kernel argument. Returns 0 if its type cannot hold the call's alpha or beta. */
static inline int clgt_evaluate_argument(const clgt_argument_row *row, const clgt_call *call,
                                         clgt_values *values, clgt_argument *argument) {
  const double scalars[][2] = {{call->alpha, call->alpha_imaginary},
                               {call->beta, call->beta_imaginary}};
  memset(argument, 0, sizeof *argument);
  argument->name = row->name;
  if (row->type == CLGT_IS_OPERAND || row->type == CLGT_IS_SCRATCH) {
    argument->kind = row->type == CLGT_IS_OPERAND ? CLGT_OPERAND : CLGT_SCRATCH;
    argument->scratch = (unsigned)row->number;
    return 1;
  }
  const long long whole = row->name ? 0 : clgt_value(values, row->number);
  const double real = row->name ? scalars[row->number][0] : (double)whole;
  const double imaginary = row->name ? scalars[row->number][1] : 0;
  const int is_complex = row->type == CLGT_IS_COMPLEX64 || row->type == CLGT_IS_COMPLEX128;
  argument->kind = CLGT_VALUE;
  argument->size = is_complex ? 2 : 1;
  if (row->type == CLGT_IS_INT32) {
    if (!(real >= INT32_MIN && real <= INT32_MAX) || real != (double)(int32_t)real) return 0;
    argument->value.int32 = (int32_t)real;
    argument->size *= sizeof(int32_t);
  } else if (row->type == CLGT_IS_INT64) {
    argument->value.int64 = whole;
    argument->size *= sizeof(int64_t);
  } else if (row->type == CLGT_IS_FLOAT32 || row->type == CLGT_IS_COMPLEX64) {
    argument->value.float32[0] = (float)real;
    argument->value.float32[1] = (float)imaginary;
    argument->size *= sizeof(float);
  } else {
    argument->value.float64[0] = real;
    argument->value.float64[1] = imaginary;
    argument->size *= sizeof(double);
  }
  return is_complex || imaginary == 0;
}

static inline unsigned clgt_evaluate_sizes(int list, clgt_values *values, size_t *sizes) {
  unsigned count = 0;
  sizes[0] = sizes[1] = sizes[2] = 1;
  CLGT_EACH(term, list) sizes[count++] = (size_t)clgt_value(values, *term);
  return count;
}

static inline clgt_status clgt_evaluate_plan(const clgt_plan_row *plan, const clgt_call *call,
                                        clgt_values *values, clgt_answer *answer) {
  answer->launch_count = answer->scratch_count = 0;
  CLGT_EACH(item, plan->scratch) {
    clgt_scratch *scratch = &answer->scratch[answer->scratch_count++];
    scratch->name = clgt_scratch_rows[*item].name;
    scratch->size = (size_t)clgt_value(values, clgt_scratch_rows[*item].size);
  }
  CLGT_EACH(item, plan->launches) {
    const clgt_launch_row *row = &clgt_launch_rows[*item];
    if (!clgt_value(values, row->when)) continue;
    clgt_launch *launch = &answer->launches[answer->launch_count++];
    launch->kernel = &clgt_kernels[row->kernel];
    launch->dimensions = clgt_evaluate_sizes(row->global_size, values, launch->global_size);
    clgt_evaluate_sizes(row->local_size, values, launch->local_size);
    launch->argument_count = 0;
    CLGT_EACH(number, row->arguments) {
      clgt_argument *argument = &launch->arguments[launch->argument_count++];
      if (!clgt_evaluate_argument(&clgt_argument_rows[*number], call, values, argument))
        return CLGT_BAD_CALL;
    }
  }
  return CLGT_OK;
}
