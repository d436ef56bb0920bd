/* Answers for a user's own kernel, as store/fallback.py does. */
#pragma once

#include "lookup/entries.h"

static inline const clgt_item *clgt_item_named(const clgt_item *items, unsigned count,
                                               const char *name) {
  for (unsigned i = 0; i < count; i++)
    if (clgt_equal(items[i].name, name)) return &items[i];
  return NULL;
}

/* Returns the product of the ratios of the sizes. Returns 0 unless the problem has exactly the
 * entry's items, and equal options. */
static inline double clgt_kernel_distance(const clgt_kernel_entry_row *entry,
                                          const clgt_item *problem, unsigned count) {
  double ratio = 1;
  if (entry->sizes.count + entry->options.count != count) return 0;
  for (unsigned i = 0; i < entry->options.count; i++) {
    const clgt_item *its = &clgt_items[entry->options.first + i];
    const clgt_item *wanted = clgt_item_named(problem, count, its->name);
    if (!wanted || !clgt_equal(its->word, wanted->word) ||
        (!its->word && its->number != wanted->number))
      return 0;
  }
  for (unsigned i = 0; i < entry->sizes.count; i++) {
    const clgt_item *item = &clgt_items[entry->sizes.first + i];
    const clgt_item *given = clgt_item_named(problem, count, item->name);
    if (!given || given->word || given->number < 1) return 0;
    const double its = (double)item->number, wanted = (double)given->number;
    ratio *= its > wanted ? its / wanted : wanted / its;
  }
  return ratio;
}

CLGT_FUNCTION clgt_status clgt_lookup_kernel(const clgt_device *device, const char *name,
                                             const clgt_item *problem, unsigned count,
                                             clgt_kernel_answer *answer) {
  const clgt_tables *tables = &clgt_built_in;
  clgt_rank rank = clgt_lowest_rank, best = rank;
  clgt_keys keys;
  memset(answer, 0, sizeof *answer);
  if (!device->kind || device->compute_units < 1 || device->max_group_size < 1)
    return CLGT_BAD_DEVICE;
  clgt_keys_of(device, &keys);
  for (const clgt_kernel_entry_row *entry = clgt_kernel_entry_rows;
       entry < clgt_kernel_entry_rows + CLGT_KERNEL_ENTRIES; entry++) {
    const clgt_file_row *file = &tables->files[entry->file];
    if (!clgt_equal(entry->name, name) || entry->work_group > device->max_group_size) continue;
    clgt_rank_file(device, &keys, tables, file, &rank);
    rank.distance = clgt_kernel_distance(entry, problem, count);
    if (rank.relation == CLGT_UNRELATED || rank.distance == 0 || !clgt_outranks(&rank, &best))
      continue;
    if (rank.relation != CLGT_OWN && !device->is_only_a_name &&
        clgt_is_unsuitable(0, device, tables, file))
      continue;
    best = rank;
    answer->match = clgt_match_of(&best);
    answer->defines = entry->defines;
    answer->parameters = &clgt_items[entry->parameters.first];
    answer->parameter_count = entry->parameters.count;
    answer->source_digest = entry->source_digest;
    answer->entry_device = clgt_text_at(tables, file->name);
    answer->entry_driver = entry->driver;
    answer->entry_time_ms = entry->time_ms;
  }
  return answer->match ? CLGT_OK : CLGT_NO_ENTRY;
}

CLGT_FUNCTION const clgt_item *clgt_parameter(const clgt_kernel_answer *answer, const char *name) {
  return clgt_item_named(answer->parameters, answer->parameter_count, name);
}
