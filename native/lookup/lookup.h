/* Answers a look-up. This file includes all of the look-up's code and the built-in tables. */
#pragma once

#include "lookup/launches.h"
#include "lookup/own_kernels.h"
#include "lookup/source.h"

/* Checks the program's call, and fills in its frame. */
static inline clgt_status clgt_first_frame(const clgt_answer *answer, clgt_frame *frame) {
  const clgt_device *device = answer->device;
  const clgt_call *call = answer->call;
  const clgt_scalar alpha = {"alpha", call->alpha, call->alpha_imaginary};
  const clgt_scalar beta = {"beta", call->beta, call->beta_imaginary};
  const clgt_form_row *form = clgt_form_of(call);
  if (!form) return CLGT_NOT_EXPORTED;
  if (!clgt_sizes_of(call, &clgt_routine_rows[form->routine], frame->query.sizes))
    return CLGT_BAD_CALL;
  if ((form->is_real[0] && alpha.imaginary != 0) || (form->is_real[1] && beta.imaginary != 0))
    return CLGT_BAD_CALL;
  if (!device->kind || device->compute_units < 1 || device->max_group_size < 1 ||
      device->max_group_shape[2] < 1 || device->max_buffer_bytes < 1 || device->global_bytes < 1)
    return CLGT_BAD_DEVICE;
  if (form->extension && !clgt_lists_extension(device, form->extension)) return CLGT_UNSUPPORTED;
  if (!clgt_values_of(device, call, form, &frame->values)) return CLGT_BAD_CALL;
  frame->caller = NULL;
  frame->owner = frame->depth = frame->bindings = 0;
  frame->scalars[0] = alpha;
  frame->scalars[1] = beta;
  frame->query.database = answer->database;
  frame->query.device = device;
  frame->query.form = form;
  clgt_keys_of(device, &frame->query.keys);
  return CLGT_OK;
}

static inline void clgt_describe_choice(const clgt_found *found, clgt_answer *answer) {
  const clgt_tables *tables = found->tables, *its = found->entry_tables;
  answer->match = clgt_match_of(&found->rank);
  answer->variant = clgt_text_at(tables, found->choice->variant);
  answer->parameters = clgt_text_at(tables, found->choice->parameters);
  answer->writes_output_last = tables->plans[found->choice->plan].writes_output_last;
  if (!found->entry) return;
  answer->entry_device = clgt_text_at(its, its->files[found->entry->file].name);
  answer->entry_driver = clgt_text_at(its, found->entry->driver);
  answer->entry_time_ms = found->entry->time_ms;
}

/* Fills in the launches of the answer's part. */
static inline clgt_status clgt_fill_part(clgt_answer *answer) {
  clgt_frame frame;
  clgt_pass pass = {answer, clgt_first_frame(answer, &frame), answer->part > 0, 0, 0, 0, {0}};
  answer->launch_count = 0;
  if (pass.status != CLGT_OK) return pass.status;
  frame.found = clgt_choose(&frame.query, &frame.values);
  if (!frame.found.choice) return CLGT_UNSUPPORTED;
  clgt_describe_choice(&frame.found, answer);
  if (pass.is_resuming) memcpy(pass.position, answer->next, sizeof pass.position);
  if (!clgt_alpha_is_zero(answer->call) || !frame.query.form->is_update)
    clgt_expand_plan(&pass, &frame, 0);
  if (pass.status == CLGT_OK && !answer->part)
    answer->part_count = pass.launches ? (pass.launches - 1) / CLGT_MOST_LAUNCHES + 1 : 1;
  return pass.status;
}

CLGT_FUNCTION clgt_status clgt_lookup_in(const clgt_database *database, const clgt_device *device,
                                         const clgt_call *call, clgt_answer *answer) {
  memset(answer, 0, offsetof(clgt_answer, launches));
  answer->database = database;
  answer->device = device;
  answer->call = call;
  return clgt_fill_part(answer);
}

CLGT_FUNCTION clgt_status clgt_lookup(const clgt_device *device, const clgt_call *call,
                                      clgt_answer *answer) {
  static const clgt_database only_built_in = {NULL, 0, 0, NULL, 0};
  return clgt_lookup_in(&only_built_in, device, call, answer);
}

CLGT_FUNCTION int clgt_next_part(clgt_answer *answer) {
  if (answer->part + 1 >= answer->part_count) return 0;
  answer->part++;
  return clgt_fill_part(answer) == CLGT_OK;
}

CLGT_FUNCTION const char *clgt_status_text(clgt_status status) {
  switch (status) {
    case CLGT_OK: return "no error";
    case CLGT_BAD_CALL:
      return "a size, offset, stride or flag is out of range, or the type cannot hold alpha or "
             "beta";
    case CLGT_BAD_DEVICE: return "the device's kind or one of its limits is not filled in";
    case CLGT_NOT_EXPORTED:
      return "the header lacks this routine, type, transpose, triangle or epilogue; correct the "
             "call, or include it in the export";
    case CLGT_UNSUPPORTED: return "the device cannot run this problem";
    case CLGT_NO_ENTRY:
      return "the header has no entry of this kernel for a similar problem and device; tune it, "
             "and export again";
  }
  return "no such status";
}
