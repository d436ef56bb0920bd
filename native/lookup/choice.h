/* Chooses between the best entry and the defaults, by the times that model/cost.py and
 * model/prediction.py predict. */
#pragma once

#include "lookup/entries.h"

/* If there is no calibration, `row` is null. */
typedef struct {
  const clgt_tables *tables;
  const clgt_calibration_row *row;
} clgt_calibration;

/* Returns the device's calibration, or else that of a device with its architecture. */
static inline clgt_calibration clgt_calibration_for(const clgt_query *query) {
  clgt_calibration chosen = {NULL, NULL};
  clgt_rank rank = clgt_lowest_rank, best = rank;
  for (int section = 0; section <= query->database->section_count; section++) {
    const clgt_tables *tables = clgt_section(query->database, section);
    for (int i = 0; i < tables->calibrations_count; i++) {
      const clgt_calibration_row *row = &tables->calibrations[i];
      if (row->kind != query->form->cost_kind) continue;
      clgt_rank_file(query->device, &query->keys, tables, &tables->files[row->file], &rank);
      if (rank.shipped && query->database->without_shipped) continue;
      if (rank.relation > CLGT_ARCHITECTURE || !clgt_outranks(&rank, &best)) continue;
      chosen.tables = tables;
      chosen.row = row;
      best = rank;
    }
  }
  return chosen;
}

/* Returns the factor of the first of the scopes that has one for this term, or else 1. */
static inline double clgt_factor_of(clgt_id term, const clgt_tables *tables,
                                    const clgt_scope_row *const scopes[3]) {
  for (int i = 0; i < 3; i++) {
    if (!scopes[i]) continue;
    CLGT_EACH(item, tables, scopes[i]->factors)
      if (tables->factors[*item].name == term) return tables->factors[*item].factor;
  }
  return 1;
}

static inline double clgt_predicted_ns(const clgt_tables *tables, const clgt_choice_row *choice,
                                       clgt_values *values, clgt_calibration calibration) {
  const clgt_scope_row *scopes[3] = {NULL, NULL, NULL}; /* of the kernel, its variant, and all */
  double busy[CLGT_RESOURCES] = {0}, most = 1, squares = 0;
  if (calibration.row)
    CLGT_EACH(item, calibration.tables, calibration.row->scopes) {
      const clgt_scope_row *scope = &calibration.tables->scopes[*item];
      if (scope->candidate == choice->cost_kernel) scopes[0] = scope;
      if (scope->candidate == choice->cost_variant) scopes[1] = scope;
      if (!scope->candidate) scopes[2] = scope;
    }
  CLGT_EACH(item, tables, choice->cost_terms) {
    const clgt_cost_term_row *term = &tables->cost_terms[*item];
    const double amount = (double)clgt_value(values, tables, term->amount);
    if (amount != 0)
      busy[term->resource] +=
          amount * term->ns * clgt_factor_of(term->name, calibration.tables, scopes);
  }
  for (int i = 1; i < CLGT_RESOURCES; i++) {
    if (busy[i] > most) most = busy[i];
    squares += busy[i] * busy[i];
  }
  return busy[0] + (1 - CLGT_OVERLAP_LOSS) * most + CLGT_OVERLAP_LOSS * squares / most;
}

/* Returns the fastest default that fits the call, or without a cost model the first, or null. */
static inline const clgt_choice_row *clgt_default(const clgt_query *query, clgt_values *values,
                                                  clgt_calibration calibration, double *ns) {
  const clgt_tables *tables = &clgt_built_in;
  const clgt_kernel_set_row *set =
      clgt_kernel_set_of(tables, query->form->planned, query->device, query->keys.vendor);
  const clgt_choice_row *fitting[CLGT_MOST_DEFAULTS];
  double times[CLGT_MOST_DEFAULTS];
  int count = 0;
  *ns = 0;
  if (!set) return NULL;
  CLGT_EACH(item, tables, set->defaults) {
    const clgt_default_row *row = &tables->defaults[*item];
    const clgt_choice_row *choice = &tables->choices[row->choice];
    if (!clgt_value(values, tables, row->condition) || !clgt_fits(query, values, tables, choice))
      continue;
    if (!choice->cost_variant) return choice;
    times[count] = clgt_predicted_ns(tables, choice, values, calibration);
    if (!count || times[count] < *ns) *ns = times[count];
    fitting[count++] = choice;
  }
  for (int i = 0; i < count; i++)
    if (times[i] * CLGT_CLEARLY_FASTER <= *ns) return fitting[i];
  return count ? fitting[0] : NULL;
}

/* Predicts the time of another problem's winner on this one. The model only scales the time that
 * was measured there. */
static inline double clgt_winner_ns(const clgt_query *query, clgt_values *values,
                                    const clgt_found *found, clgt_calibration calibration) {
  clgt_call there = clgt_new_call(NULL);
  clgt_values its_values;
  double best_ns, scale = CLGT_UNCALIBRATED_SHARE;
  CLGT_EACH(item, found->entry_tables, found->entry->sizes) {
    const clgt_size_row *size = &found->entry_tables->sizes[*item];
    CLGT_FIELD(long long, &there, clgt_size_fields[clgt_size_named(size->name)]) = size->value;
  }
  if (clgt_values_of(query->device, &there, query->form, &its_values) &&
      clgt_default(query, &its_values, calibration, &best_ns)) {
    const double share = found->entry->time_ms * 1e6 / best_ns;
    if (calibration.row &&
        (calibration.row->timing != found->entry->timing || share > CLGT_MOST_SHARE))
      scale = CLGT_MOST_SHARE;
    else if (calibration.row) scale = share < CLGT_LEAST_SHARE ? CLGT_LEAST_SHARE : share;
    scale *= best_ns / clgt_predicted_ns(found->tables, found->choice, &its_values, calibration);
  }
  const double doubt = 1 + CLGT_DOUBT_FOR_DISTANCE * (found->rank.distance - 1);
  return clgt_predicted_ns(found->tables, found->choice, values, calibration) * scale * doubt;
}

/* Returns the entry or the default that runs the call whose variables are `values`. */
static inline clgt_found clgt_choose(const clgt_query *query, clgt_values *values) {
  const clgt_found found = clgt_best_entry(query, values);
  if (found.choice &&
      (clgt_equal(clgt_match_of(&found.rank), "exact") || !found.choice->cost_variant))
    return found;
  const clgt_calibration calibration = clgt_calibration_for(query);
  clgt_found best = {NULL, NULL, &clgt_built_in, NULL, clgt_lowest_rank};
  double default_ns;
  best.choice = clgt_default(query, values, calibration, &default_ns);
  if (!found.choice) return best;
  if (!best.choice || best.choice->candidate == found.choice->candidate) return found;
  return clgt_winner_ns(query, values, &found, calibration) * CLGT_CLEARLY_FASTER > default_ns
             ? best
             : found;
}
