/* Expands a plan into a call's launches and scratch buffers, as model/composition.py does. */
#pragma once

#include "lookup/choice.h"

#ifndef CLGT_MOST_STEPS
#define CLGT_MOST_STEPS (1 << 24) /* in one call, with every iteration of its loops */
#endif

typedef struct {
  const char *name; /* "alpha" or "beta" if it is that of the program's call */
  double real, imaginary;
} clgt_scalar;

/* The program's call, or a call that a plan makes. */
typedef struct clgt_frame {
  struct clgt_frame *caller;
  int depth;
  clgt_list bindings; /* of its operands to the caller's buffers, in the caller's section */
  long long owner;    /* the same for all calls that share their scratch buffers */
  clgt_query query;
  clgt_values values;
  clgt_found found;
  clgt_scalar scalars[2];
  unsigned scratch[CLGT_MOST_SCRATCH]; /* where each of its plan's is in the answer */
} clgt_frame;

/* A pass over the steps. The first pass sees them all, and a later one sees only its own part. */
typedef struct {
  clgt_answer *answer;
  clgt_status status;
  int is_resuming, has_ended;
  size_t launches, steps;
  long long position[CLGT_MOST_LEVELS]; /* in each list of steps, and in each loop */
} clgt_pass;

static inline void clgt_fail(clgt_pass *pass, clgt_status status) {
  pass->status = status;
  pass->has_ended = 1;
}

static inline long long clgt_value_in(clgt_frame *frame, int term) {
  return clgt_value(&frame->values, frame->found.tables, term);
}

static inline void clgt_evaluate_buffer(const clgt_argument_row *row, const clgt_frame *frame,
                                        clgt_argument *argument) {
  argument->name = clgt_text_at(frame->found.tables, row->name);
  argument->kind = row->type == CLGT_IS_SCRATCH ? CLGT_SCRATCH : CLGT_OPERAND;
  if (row->type == CLGT_IS_SCRATCH) argument->scratch = frame->scratch[row->number];
  if (row->type == CLGT_IS_SCRATCH || !frame->caller) return;
  const clgt_tables *callers = frame->caller->found.tables;
  CLGT_EACH(item, callers, frame->bindings) {
    const clgt_binding_row *binding = &callers->bindings[*item];
    if (!clgt_equal(clgt_text_at(callers, binding->operand), argument->name)) continue;
    clgt_evaluate_buffer(&callers->arguments[binding->argument], frame->caller, argument);
    return;
  }
}

static inline clgt_scalar clgt_evaluate_scalar(const clgt_argument_row *row, clgt_frame *frame) {
  clgt_scalar scalar = {NULL, 0, 0};
  if (row->name) return frame->scalars[row->number];
  scalar.real = (double)clgt_value_in(frame, row->number);
  return scalar;
}

CLGT_FUNCTION int clgt_set_scalar(clgt_argument *argument, double real, double imaginary) {
  const int is_complex =
      argument->type == CLGT_IS_COMPLEX64 || argument->type == CLGT_IS_COMPLEX128;
  const size_t parts = is_complex ? 2 : 1;
  if (argument->type == CLGT_IS_INT32) {
    if (!(real >= INT32_MIN && real <= INT32_MAX) || real != (double)(int32_t)real) return 0;
    argument->value.int32 = (int32_t)real;
    argument->size = sizeof(int32_t);
  } else if (argument->type == CLGT_IS_FLOAT32 || argument->type == CLGT_IS_COMPLEX64) {
    argument->value.float32[0] = (float)real;
    argument->value.float32[1] = (float)imaginary;
    argument->size = parts * sizeof(float);
  } else {
    argument->value.float64[0] = real;
    argument->value.float64[1] = imaginary;
    argument->size = parts * sizeof(double);
  }
  return argument->type != CLGT_IS_INT64 && (is_complex || imaginary == 0);
}

/* Fills in a kernel argument. Returns 0 if its type cannot hold its value. */
static inline int clgt_evaluate_argument(const clgt_argument_row *row, clgt_frame *frame,
                                         clgt_argument *argument) {
  memset(argument, 0, sizeof *argument);
  argument->type = row->type;
  if (row->type == CLGT_IS_OPERAND || row->type == CLGT_IS_SCRATCH) {
    clgt_evaluate_buffer(row, frame, argument);
    return 1;
  }
  argument->kind = CLGT_VALUE;
  if (row->type == CLGT_IS_INT64 && !row->name) {
    argument->value.int64 = clgt_value_in(frame, row->number);
    argument->size = sizeof(int64_t);
    return 1;
  }
  const clgt_scalar scalar = clgt_evaluate_scalar(row, frame);
  argument->name = scalar.name;
  return clgt_set_scalar(argument, scalar.real, scalar.imaginary);
}

static inline unsigned clgt_evaluate_sizes(clgt_list list, clgt_frame *frame, size_t *sizes) {
  unsigned count = 0;
  sizes[0] = sizes[1] = sizes[2] = 1;
  CLGT_EACH(term, frame->found.tables, list) sizes[count++] = (size_t)clgt_value_in(frame, *term);
  return count;
}

static inline void clgt_add_launch(clgt_pass *pass, clgt_frame *frame, const clgt_launch_row *row) {
  const clgt_tables *tables = frame->found.tables;
  clgt_answer *answer = pass->answer;
  clgt_launch later; /* one of a later part is evaluated only to find errors */
  if (!clgt_value_in(frame, row->when)) return;
  pass->is_resuming = 0;
  if (pass->launches++ == CLGT_MOST_LAUNCHES) {
    memcpy(answer->next, pass->position, sizeof answer->next);
    pass->has_ended = answer->part > 0;
  }
  clgt_launch *launch =
      pass->launches > CLGT_MOST_LAUNCHES ? &later : &answer->launches[answer->launch_count++];
  launch->kernel = &tables->named_kernels[row->kernel];
  launch->choice = frame->found.choice;
  launch->dimensions = clgt_evaluate_sizes(row->global_size, frame, launch->global_size);
  clgt_evaluate_sizes(row->local_size, frame, launch->local_size);
  launch->argument_count = 0;
  CLGT_EACH(item, tables, row->arguments)
    if (!clgt_evaluate_argument(&tables->arguments[*item], frame,
                                &launch->arguments[launch->argument_count++]))
      clgt_fail(pass, CLGT_BAD_CALL);
}

/* Returns the buffer's index in the answer. Calls that share it get the largest of their sizes. */
static inline unsigned clgt_add_scratch(clgt_pass *pass, clgt_frame *frame,
                                        const clgt_scratch_row *row) {
  clgt_answer *answer = pass->answer;
  const clgt_scratch wanted = {clgt_text_at(frame->found.tables, row->name),
                               (size_t)clgt_value_in(frame, row->size), frame->owner};
  unsigned i = 0;
  while (i < answer->scratch_count && (answer->scratch[i].owner != wanted.owner ||
                                       !clgt_equal(answer->scratch[i].name, wanted.name)))
    i++;
  if (i == CLGT_MOST_SCRATCH) {
    clgt_fail(pass, CLGT_UNSUPPORTED);
    return 0;
  }
  if (i == answer->scratch_count) answer->scratch[answer->scratch_count++] = wanted;
  if (answer->scratch[i].size < wanted.size) answer->scratch[i].size = wanted.size;
  return i;
}

static inline void clgt_expand_steps(clgt_pass *pass, clgt_frame *frame, clgt_list steps,
                                     int level);

static inline void clgt_expand_plan(clgt_pass *pass, clgt_frame *frame, int level) {
  const clgt_tables *tables = frame->found.tables;
  const clgt_plan_row *plan = &tables->plans[frame->found.choice->plan];
  unsigned count = 0;
  CLGT_EACH(item, tables, plan->scratch)
    frame->scratch[count++] = clgt_add_scratch(pass, frame, &tables->scratch[*item]);
  clgt_expand_steps(pass, frame, plan->steps, level);
}

static inline void clgt_expand_loop(clgt_pass *pass, clgt_frame *frame, const clgt_loop_row *row,
                                    int level) {
  const long long count = clgt_value_in(frame, row->count);
  long long *index = &pass->position[level];
  for (*index = pass->is_resuming ? *index : 0; *index < count && !pass->has_ended; ++*index) {
    clgt_set_variable(&frame->values, row->index, *index);
    clgt_expand_steps(pass, frame, row->steps, level + 1);
  }
}

/* Looks the called routine up as the program's own call is looked up, and expands its plan. */
static inline void clgt_expand_call(clgt_pass *pass, clgt_frame *caller, const clgt_call_row *row,
                                    int level) {
  const clgt_tables *tables = caller->found.tables;
  clgt_frame frame;
  if (!clgt_value_in(caller, row->when)) return;
  frame.caller = caller;
  frame.depth = caller->depth + 1;
  frame.bindings = row->bindings;
  frame.query = caller->query;
  frame.query.form = clgt_called_form(row->form);
  if (!frame.query.form || frame.depth > CLGT_MOST_NESTED_CALLS) {
    clgt_fail(pass, CLGT_UNSUPPORTED);
    return;
  }
  frame.owner = caller->owner * (CLGT_COUNT(clgt_routine_rows) + 1) + frame.query.form->routine + 1;
  for (int i = 0; i < 2; i++)
    frame.scalars[i] = clgt_evaluate_scalar(&tables->arguments[row->scalars[i]], caller);
  clgt_start_values(frame.query.device, &frame.values);
  clgt_assign(tables, row->sizes, &caller->values, &frame.values);
  for (int i = 0; i < CLGT_SIZES; i++) {
    const long long size = clgt_variable(&frame.values, clgt_size_fields[i].variable);
    frame.query.sizes[i] = size < 1 ? 1 : size;
  }
  clgt_assign(tables, row->values, &caller->values, &frame.values);
  frame.found = clgt_choose(&frame.query, &frame.values);
  if (frame.found.choice) clgt_expand_plan(pass, &frame, level);
  else clgt_fail(pass, CLGT_UNSUPPORTED);
}

static inline void clgt_expand_steps(clgt_pass *pass, clgt_frame *frame, clgt_list steps,
                                     int level) {
  const clgt_tables *tables = frame->found.tables;
  if (level >= CLGT_MOST_LEVELS || ++pass->steps > CLGT_MOST_STEPS) {
    clgt_fail(pass, CLGT_UNSUPPORTED);
    return;
  }
  long long *at = &pass->position[level];
  for (*at = pass->is_resuming ? *at : 0; *at < tables->lists[steps] && !pass->has_ended; ++*at) {
    const int step = tables->lists[steps + 1 + *at], row = clgt_row_of_step(step);
    if (step >= 0) clgt_add_launch(pass, frame, &tables->launches[row]);
    else if (!clgt_is_loop(step)) clgt_expand_call(pass, frame, &tables->calls[row], level + 1);
    else if (level + 1 < CLGT_MOST_LEVELS)
      clgt_expand_loop(pass, frame, &tables->loops[row], level + 1);
    else clgt_fail(pass, CLGT_UNSUPPORTED);
  }
}
