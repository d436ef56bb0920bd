## The chain of store/fallback.py, with the ranking of store/neighbours.py.
typedef struct {
  const clgt_device *device;
  const clgt_call *call;
  const clgt_form_row *form;
  clgt_keys keys;
  long long sizes[CLGT_SIZES];
} clgt_question;

/* The limits by which kernels are judged: the device's, or for a mere name its lender's. */
typedef struct {
  const clgt_device *device;
  const clgt_menu_row *menu;
  clgt_values values;
} clgt_judge;

/* The less of each, in this order, the better. */
typedef struct {
  clgt_kinship kinship;
  double nearness;
  int shipped;
  long long units_apart;
} clgt_rank;

static inline int clgt_outranks(const clgt_rank *one, const clgt_rank *other) {
  if (one->kinship != other->kinship) return one->kinship < other->kinship;
  if (one->nearness != other->nearness) return one->nearness < other->nearness;
  if (one->shipped != other->shipped) return one->shipped < other->shipped;
  return one->units_apart < other->units_apart;
}

static inline void clgt_judge_by(const clgt_question *question, const clgt_file_row *lender,
                                 clgt_judge *judge) {
  if (lender && !question->device->is_only_a_name) lender = NULL;
  const clgt_device *device = lender ? &lender->device : question->device;
  if (judge->device == device) return;
  const int its_class = clgt_class_of(device, lender ? lender->vendor : question->keys.vendor);
  judge->device = device;
  judge->menu = &clgt_menu_rows[its_class * ${tables.menus_of_a_class} + question->form->menu];
  clgt_values_of(device, question->call, question->form, &judge->values);
}

/* 0 if the entry is not near. */
static inline double clgt_nearness(const clgt_question *question, const clgt_entry_row *entry) {
  double factor = 0, ratio = 1;
  CLGT_EACH(item, question->form->kin)
    if (clgt_kin_rows[*item].kind == entry->kind) factor = clgt_kin_rows[*item].factor;
  for (int i = 0; factor != 0 && i < CLGT_SIZES; i++) {
    const double its = (double)entry->sizes[i], wanted = (double)question->sizes[i];
    if (its != 0) ratio *= its > wanted ? its / wanted : wanted / its;
  }
  return ratio < clgt_routine_rows[question->form->routine].ratio_bound ? ratio * factor : 0;
}

static inline const clgt_choice_row *clgt_if_it_fits(clgt_judge *judge, int candidate) {
  CLGT_EACH(item, judge->menu->choices) {
    const clgt_choice_row *choice = &clgt_choice_rows[*item];
    if (choice->candidate == candidate) return clgt_value(&judge->values, choice->fits) ? choice : NULL;
  }
  return NULL;
}

static inline const clgt_choice_row *clgt_best_entry(const clgt_question *question,
                                                     clgt_judge *judge, clgt_answer *answer) {
  const clgt_routine_row *routine = &clgt_routine_rows[question->form->routine];
  const clgt_choice_row *chosen = NULL;
  const clgt_file_row *file = NULL, *best_file = NULL;
  clgt_rank rank = {CLGT_STRANGER, 0, 0, 0}, best = rank;
  for (const clgt_entry_row *entry = clgt_entry_rows; entry < clgt_entry_rows + CLGT_ENTRIES; entry++) {
    if (file != &clgt_file_rows[entry->file]) {
      file = &clgt_file_rows[entry->file];
      const long long more = file->device.compute_units - question->device->compute_units;
      rank.kinship = clgt_kinship_of(question->device, &question->keys, file);
      rank.shipped = file->shipped;
      rank.units_apart = more < 0 ? -more : more;
    }
    if (rank.kinship == CLGT_STRANGER || rank.kinship > best.kinship) continue;
    rank.nearness = clgt_nearness(question, entry);
    if (rank.nearness == 0 || !clgt_outranks(&rank, &best)) continue;
    clgt_judge_by(question, file, judge);
    if (rank.kinship != CLGT_OWN && clgt_has_outgrown(routine, judge->device, &file->device)) continue;
    const clgt_choice_row *choice = clgt_if_it_fits(judge, entry->candidate);
    if (!choice) continue;
    chosen = choice;
    best = rank;
    best_file = file;
    answer->entry_device = file->device.name;
    answer->entry_driver = entry->driver;
    answer->entry_time_ms = entry->time_ms;
  }
  static const char *const matches[] = {"nearest", "architecture", "vendor", "default"};
  answer->match = best.kinship == CLGT_OWN && best.nearness == 1 ? "exact" : matches[best.kinship];
  clgt_judge_by(question, best_file, judge);
  return chosen;
}

static inline const clgt_choice_row *clgt_default(clgt_judge *judge) {
  CLGT_EACH(item, judge->menu->defaults) {
    const clgt_default_row *row = &clgt_default_rows[*item];
    const clgt_choice_row *choice = &clgt_choice_rows[row->choice];
    if (clgt_value(&judge->values, row->suits) && clgt_value(&judge->values, choice->fits))
      return choice;
  }
  return NULL;
}

static inline clgt_status clgt_lookup(const clgt_device *device, const clgt_call *call,
                                      clgt_answer *answer) {
  clgt_question question;
  clgt_judge judge;
  memset(answer, 0, offsetof(clgt_answer, launches));
  const clgt_form_row *form = clgt_form_of(call);
  if (!form) return CLGT_NOT_EXPORTED;
  if (!clgt_sizes_of(call, &clgt_routine_rows[form->routine], question.sizes)) return CLGT_BAD_CALL;
  if (!device->kind || device->compute_units < 1 || device->max_group_size < 1 ||
      device->max_group_shape[2] < 1 || device->max_buffer_bytes < 1 || device->global_bytes < 1)
    return CLGT_BAD_DEVICE;
  if (form->extension && !clgt_lists_extension(device, form->extension)) return CLGT_UNSUPPORTED;
  if (!clgt_values_of(device, call, form, &judge.values)) return CLGT_BAD_CALL;
  question.device = device;
  question.call = call;
  question.form = form;
  clgt_keys_of(device, &question.keys);
  judge.device = NULL;
  const clgt_choice_row *choice = clgt_best_entry(&question, &judge, answer);
  if (!choice) choice = clgt_default(&judge);
  if (!choice) return CLGT_UNSUPPORTED;
  answer->variant = clgt_candidate_rows[choice->candidate].variant;
  answer->parameters = clgt_candidate_rows[choice->candidate].parameters;
  return clgt_work_out(&clgt_plan_rows[choice->plan], call, &judge.values, answer);
}

static inline const char *clgt_status_text(clgt_status status) {
  switch (status) {
    case CLGT_OK: return "no error";
    case CLGT_BAD_CALL: return "a size, offset, step or flag is out of range, or the type cannot hold alpha or beta";
    case CLGT_BAD_DEVICE: return "the device's kind or one of its limits is not filled in";
    case CLGT_NOT_EXPORTED: return "the header lacks this routine, type, transpose or epilogue; mend it, or export it too";
    case CLGT_UNSUPPORTED: return "the device cannot run this problem";
  }
  return "no such status";
}
