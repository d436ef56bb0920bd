/* The tables that only the built-in section has: the routines, and the forms of call that they
 * take. Their lists and terms are in that section. */
#pragma once

#include "generated/definitions.h"
#include "lookup/tables.h"

/* The members of clgt_call, each with its position in that structure. */
typedef struct {
  const char *name;
  clgt_name variable;
  size_t at;
} clgt_size_field;
typedef struct {
  clgt_name variable;
  size_t at;
  int is_step;
} clgt_layout_field;
typedef struct {
  size_t at;
  int is_text;
  const char *usual;
} clgt_option_field;

typedef struct {
  const char *name;
  clgt_list forms;
} clgt_operation_row;

typedef struct {
  const char *name;
  long long min_sizes[CLGT_SIZES], max_sizes[CLGT_SIZES]; /* a size that it lacks has 0 for both */
  double ratio_bound;
  unsigned long long needs; /* the features that any of its variants needs */
} clgt_routine_row;

enum { CLGT_NUMBERS, CLGT_VECTOR, CLGT_MATRIX, CLGT_PACKED }; /* the kinds of operand */

typedef struct {
  const char *name;
  int kind;
  int rows, columns; /* the terms for the shape of its array */
  int element_size, is_read, is_written;
  int triangle;                        /* 'L' or 'U' if a dense matrix has only that one, or 0 */
  int offset, step, stride, conjugate; /* rows of clgt_layout_fields, or -1 */
} clgt_operand_row;

/* An operation with one combination of types, transposes, triangle and so on. */
typedef struct {
  int routine;
  clgt_list options;                  /* a number or a text for each of clgt_option_fields */
  clgt_id stored, planned, cost_kind; /* the keys of its entries, kernel sets and calibrations */
  const char *stored_options;         /* such as "precision=32 trans_a=N" */
  const char *extension;
  clgt_list operands, requirements, assignments;
  clgt_name input_size; /* the variable that is 0 if alpha is, or 0 */
  int is_update;        /* it does nothing if alpha is 0 */
  int has_beta, is_real[2];
} clgt_form_row;

typedef struct {
  clgt_id problem;
  int form;
} clgt_form_id_row; /* sorted by `problem` */

typedef struct {
  clgt_name feature;
  const char *extension;
  int kernel;
  clgt_probe_launch launch;
} clgt_probe_row;

typedef struct {
  unsigned first, count;
} clgt_span; /* of clgt_items */

/* The entry of a user's own kernel. */
typedef struct {
  int file;
  const char *name;
  clgt_span sizes, options, parameters;
  const char *defines;
  long long work_group;
  const char *source_digest;
  double time_ms;
  const char *driver;
} clgt_kernel_entry_row;

#define CLGT_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
