/* Finds the files that a device may use, as store/sources.py does, and the kernels of its class. */
#pragma once

#include "generated/built_in.h"
#include "lookup/naming.h"

typedef enum { CLGT_OWN, CLGT_ARCHITECTURE, CLGT_VENDOR, CLGT_UNRELATED } clgt_relation;
typedef struct {
  clgt_key model, platform, vendor, target;
} clgt_keys;

#define CLGT_UNKNOWN_FEATURE (1ull << 63) /* no device has it */

static inline int clgt_is_cpu(const clgt_device *device) { return clgt_equal(device->kind, "cpu"); }

static inline int clgt_lists_extension(const clgt_device *device, const char *extension) {
  const char *all = device->extensions;
  for (const char *at = all; at && (at = strstr(at, extension)) != NULL; at++) {
    const char next = at[strlen(extension)];
    if ((at == all || at[-1] == ' ') && (next == ' ' || !next)) return 1;
  }
  return 0;
}

CLGT_FUNCTION const clgt_kernel *clgt_probe(const clgt_device *device, unsigned i) {
  if (i >= CLGT_PROBES) return NULL;
  const char *extension = clgt_probe_rows[i].extension;
  if (extension && !clgt_lists_extension(device, extension)) return NULL;
  return &clgt_built_in.named_kernels[clgt_probe_rows[i].kernel];
}

CLGT_FUNCTION const clgt_probe_launch *clgt_launch_of_probe(unsigned i) {
  return i < CLGT_PROBES ? &clgt_probe_rows[i].launch : NULL;
}

/* Returns a list of features as the bits of clgt_device.features. */
static inline unsigned long long clgt_feature_bits(const clgt_tables *tables, clgt_list features) {
  unsigned long long bits = 0;
  CLGT_EACH(feature, tables, features) {
    unsigned i = 0;
    while (i < CLGT_PROBES && clgt_probe_rows[i].feature != *feature) i++;
    bits |= i < CLGT_PROBES ? 1ull << i : CLGT_UNKNOWN_FEATURE;
  }
  return bits;
}

static inline clgt_device clgt_device_of(const clgt_tables *tables, const clgt_file_row *file) {
  const char *text = tables->text;
  const clgt_device device = {
      text + file->name,
      text + file->vendor,
      text + file->platform,
      text + file->driver,
      text + file->version,
      text + file->kind,
      text + file->extensions,
      text + file->architecture,
      file->compute_units,
      file->max_group_size,
      {file->max_group_shape[0], file->max_group_shape[1], file->max_group_shape[2]},
      file->local_bytes,
      file->global_bytes,
      file->max_buffer_bytes,
      file->vector_bytes,
      clgt_feature_bits(tables, file->features),
      0};
  return device;
}

CLGT_FUNCTION clgt_device clgt_named(const char *name) {
  const clgt_tables *tables = &clgt_built_in;
  const clgt_file_row *best = NULL;
  clgt_key key;
  clgt_model_key(name, NULL, key);
  for (const clgt_file_row *file = tables->files; file < tables->files + tables->files_count;
       file++) {
    if (!clgt_equal(key, clgt_text_at(tables, file->model_key)) &&
        !clgt_equal(key, clgt_text_at(tables, file->name_key)))
      continue;
    if (!best || (file->shipped == best->shipped && file->compute_units > best->compute_units))
      best = file;
  }
  if (best) return clgt_device_of(tables, best);
  const clgt_words words = clgt_words_of(name);
  int is_cpu = 0;
  CLGT_EACH_WORD(word, words) is_cpu |= clgt_find(clgt_cpu_words, word) >= 0;
  clgt_device device = clgt_device_of(tables, &clgt_generic_files[is_cpu]);
  device.name = name;
  device.is_only_a_name = 1;
  return device;
}

static inline void clgt_keys_of(const clgt_device *device, clgt_keys *keys) {
  const clgt_words words = clgt_words_of(device->name);
  clgt_model_key(device->name, device->version, keys->model);
  clgt_platform_key(device->platform, keys->platform);
  clgt_vendor_key(device->vendor, device->name, keys->vendor);
  *keys->target = 0;
  CLGT_EACH_WORD(word, words)
    if (!*keys->target && strncmp(word, "gfx", 3) == 0 && word[3] >= '0' && word[3] <= '9')
      strcpy(keys->target, word);
}

static inline clgt_relation clgt_relation_of(const clgt_device *device, const clgt_keys *keys,
                                             const clgt_tables *tables, const clgt_file_row *file) {
  const char *text = tables->text;
  if (device->compute_units == file->compute_units &&
      clgt_equal(keys->model, text + file->model_key) &&
      clgt_equal(keys->platform, text + file->platform_key))
    return CLGT_OWN;
  if (!*keys->vendor || !clgt_equal(keys->vendor, text + file->vendor_key) ||
      !clgt_equal(device->kind, text + file->kind))
    return CLGT_UNRELATED;
  const char *target = clgt_equal(device->architecture, "") ? keys->target : device->architecture;
  const int is_alike = clgt_is_cpu(device) ? device->vector_bytes == file->vector_bytes
                                           : *target && clgt_equal(target, text + file->target);
  return is_alike && !device->is_only_a_name ? CLGT_ARCHITECTURE : CLGT_VENDOR;
}

/* Whether the file's winners would leave much of the device unused, in a routine whose variants
 * need these features. */
static inline int clgt_is_unsuitable(unsigned long long needs, const clgt_device *device,
                                     const clgt_tables *tables, const clgt_file_row *file) {
  return (clgt_is_cpu(device) && device->vector_bytes != file->vector_bytes) ||
         (needs & device->features & ~clgt_feature_bits(tables, file->features));
}

static inline int clgt_meets(const clgt_device *device, const char *vendor,
                             const clgt_tables *tables, const clgt_class_row *row) {
  const char *its_vendor = clgt_text_at(tables, row->vendor);
  for (int i = 0; i < 3; i++)
    if (row->max_group_shape[i] > device->max_group_shape[i]) return 0;
  return row->vector_bytes <= device->vector_bytes && row->local_bytes <= device->local_bytes &&
         row->max_group_size <= device->max_group_size &&
         (row->is_cpu < 0 || row->is_cpu == clgt_is_cpu(device)) &&
         (!*its_vendor || clgt_equal(its_vendor, vendor)) &&
         !(clgt_feature_bits(tables, row->features) & ~device->features);
}

/* Returns the form's kernels for the first class whose requirements the device meets, or null. */
static inline const clgt_kernel_set_row *clgt_kernel_set_of(const clgt_tables *tables, clgt_id form,
                                                            const clgt_device *device,
                                                            const char *vendor) {
  const clgt_kernel_set_row *sets = tables->kernel_sets;
  const int count = tables->kernel_sets_count;
  for (int i = clgt_first_with(form, sets, count, sizeof *sets); i < count && sets[i].form == form;
       i++)
    if (clgt_meets(device, vendor, tables, &tables->classes[sets[i].device_class])) return &sets[i];
  return NULL;
}
