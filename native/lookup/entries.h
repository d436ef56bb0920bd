/* Finds the best entry for a call as store/fallback.py does, with the distance of store/nearest.py.
 */
#pragma once

#include "lookup/device.h"
#include "lookup/forms.h"

typedef struct {
  const clgt_database *database;
  const clgt_device *device;
  const clgt_form_row *form;
  clgt_keys keys;
  long long sizes[CLGT_SIZES];
} clgt_query;

/* Entries are compared by these fields, in this order. Lower is better. */
typedef struct {
  clgt_relation relation;
  double distance;
  int shipped;
  long long units_apart;
  long long position; /* in the database */
} clgt_rank;

static const clgt_rank clgt_lowest_rank = {CLGT_UNRELATED, 0, 0, 0, 0};

/* The choice for a call. If nothing fits, `choice` is null. A default has no entry. */
typedef struct {
  const clgt_choice_row *choice;
  const clgt_entry_row *entry;
  const clgt_tables *tables, *entry_tables; /* the sections that they are in */
  clgt_rank rank;
} clgt_found;

static inline int clgt_outranks(const clgt_rank *one, const clgt_rank *other) {
  if (one->relation != other->relation) return one->relation < other->relation;
  if (one->distance != other->distance) return one->distance < other->distance;
  if (one->shipped != other->shipped) return one->shipped < other->shipped;
  if (one->units_apart != other->units_apart) return one->units_apart < other->units_apart;
  return one->position < other->position;
}

/* Fills in the fields of a rank that all of a file's entries share. */
static inline void clgt_rank_file(const clgt_device *device, const clgt_keys *keys,
                                  const clgt_tables *tables, const clgt_file_row *file,
                                  clgt_rank *rank) {
  const long long more = file->compute_units - device->compute_units;
  rank->relation = clgt_relation_of(device, keys, tables, file);
  rank->shipped = file->shipped;
  rank->units_apart = more < 0 ? -more : more;
}

static inline const char *clgt_match_of(const clgt_rank *rank) {
  static const char *const matches[] = {"nearest", "architecture", "vendor", "default"};
  return rank->relation == CLGT_OWN && rank->distance == 1 ? "exact" : matches[rank->relation];
}

/* Returns one of the database's sections, where i may be their count, for the built-in one. */
static inline const clgt_tables *clgt_section(const clgt_database *database, int i) {
  return i < database->section_count ? &database->sections[i] : &clgt_built_in;
}

/* Returns the product of the ratios of the sizes, or 0 for an entry that is out of range. */
static inline double clgt_size_ratio(const clgt_query *query, const clgt_tables *tables,
                                     const clgt_entry_row *entry) {
  double ratio = 1;
  CLGT_EACH(item, tables, entry->sizes) {
    const int i = clgt_size_named(tables->sizes[*item].name);
    if (i < 0) return 0;
    const double its = (double)tables->sizes[*item].value, wanted = (double)query->sizes[i];
    ratio *= its > wanted ? its / wanted : wanted / its;
  }
  return ratio < clgt_routine_rows[query->form->routine].ratio_bound ? ratio : 0;
}

static inline int clgt_fits(const clgt_query *query, clgt_values *values, const clgt_tables *tables,
                            const clgt_choice_row *choice) {
  for (int i = 0; i < query->database->failed_count; i++)
    if (query->database->failed[i] == choice) return 0;
  CLGT_EACH(call, tables, tables->plans[choice->plan].calls)
    if (!clgt_called_form(tables->calls[*call].form)) return 0;
  return clgt_value(values, tables, choice->fits) != 0;
}

/* Returns the choice that runs the entry's candidate, if that suits the device and the call. */
static inline const clgt_choice_row *clgt_choice_of(const clgt_query *query, clgt_values *values,
                                                    const clgt_found *found) {
  const clgt_file_row *file = &found->entry_tables->files[found->entry->file];
  const unsigned long long needs = clgt_routine_rows[query->form->routine].needs;
  const clgt_tables *tables = found->tables;
  clgt_device device = *query->device;
  /* Every CPU can run vectors of any width, so one that is only a name takes the entry's. */
  if (device.is_only_a_name && clgt_is_cpu(&device)) device.vector_bytes = file->vector_bytes;
  if (found->rank.relation != CLGT_OWN &&
      clgt_is_unsuitable(needs, &device, found->entry_tables, file))
    return NULL;
  const clgt_kernel_set_row *set =
      clgt_kernel_set_of(tables, query->form->planned, &device, query->keys.vendor);
  if (!set) return NULL;
  CLGT_EACH(item, tables, set->choices) {
    const clgt_choice_row *choice = &tables->choices[*item];
    if (choice->candidate == found->entry->candidate)
      return clgt_fits(query, values, tables, choice) ? choice : NULL;
  }
  return NULL;
}

/* Replaces `best` if one of the entries of a relation outranks it, and fits. */
static inline void clgt_compare_entries(const clgt_query *query, clgt_values *values, int section,
                                        const clgt_relation_row *relation, clgt_found *best) {
  const clgt_tables *tables = clgt_section(query->database, section);
  clgt_found one = {NULL, NULL, NULL, tables, clgt_lowest_rank};
  int file = -1;
  CLGT_EACH(item, tables, relation->entries) {
    one.entry = &tables->entries[*item];
    if (file != one.entry->file) {
      file = one.entry->file;
      clgt_rank_file(query->device, &query->keys, tables, &tables->files[file], &one.rank);
    }
    if (one.rank.relation == CLGT_UNRELATED || one.rank.relation > best->rank.relation) continue;
    if (one.rank.shipped && query->database->without_shipped) continue;
    one.rank.distance = clgt_size_ratio(query, tables, one.entry) * relation->factor;
    one.rank.position = (long long)section * INT32_MAX + one.entry->position;
    if (one.rank.distance == 0 || !clgt_outranks(&one.rank, &best->rank)) continue;
    one.tables = tables + one.entry->section;
    if ((one.choice = clgt_choice_of(query, values, &one)) != NULL) *best = one;
  }
}

static inline clgt_found clgt_best_entry(const clgt_query *query, clgt_values *values) {
  const clgt_id problem = query->form->stored;
  clgt_found best = {NULL, NULL, NULL, NULL, clgt_lowest_rank};
  for (int section = 0; section <= query->database->section_count; section++) {
    const clgt_tables *tables = clgt_section(query->database, section);
    const clgt_relation_row *rows = tables->relations;
    const int count = tables->relations_count;
    for (int i = clgt_first_with(problem, rows, count, sizeof *rows);
         i < count && rows[i].problem == problem; i++)
      clgt_compare_entries(query, values, section, &rows[i], &best);
  }
  return best;
}
