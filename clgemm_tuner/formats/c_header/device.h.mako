## The rules of store/kinship.py, and the device's class.
<%!
  from clgemm_tuner.formats.c_header.tables import literal
  from clgemm_tuner.store.kinship import MODEST_CPU, MODEST_GPU
%>\
typedef enum { CLGT_OWN, CLGT_ARCHITECTURE, CLGT_VENDOR, CLGT_STRANGER } clgt_kinship;
typedef struct { clgt_key model, platform, vendor, target; } clgt_keys;

static inline int clgt_is_cpu(const clgt_device *device) { return clgt_is(device->kind, "cpu"); }

static inline int clgt_lists_extension(const clgt_device *device, const char *extension) {
  const char *all = device->extensions;
  for (const char *at = all; at && (at = strstr(at, extension)) != NULL; at++) {
    const char next = at[strlen(extension)];
    if ((at == all || at[-1] == ' ') && (next == ' ' || !next)) return 1;
  }
  return 0;
}

static inline const clgt_kernel *clgt_probe(const clgt_device *device, unsigned i) {
  if (i >= CLGT_PROBES || !clgt_lists_extension(device, clgt_probe_rows[i].extension)) return NULL;
  return &clgt_kernels[clgt_probe_rows[i].kernel];
}

static inline clgt_device clgt_named(const char *name) {
  static const clgt_device modest[] = {
      ${literal(tables.device(MODEST_GPU))},
      ${literal(tables.device(MODEST_CPU))}};
  const clgt_file_row *best = NULL;
  clgt_key key;
  clgt_model_key(name, NULL, key);
  for (const clgt_file_row *file = clgt_file_rows; file < clgt_file_rows + CLGT_FILES; file++) {
    if (!clgt_is(key, file->model) && !clgt_is(key, file->name)) continue;
    if (!best || (file->shipped == best->shipped &&
                  file->device.compute_units > best->device.compute_units))
      best = file;
  }
  if (best) return best->device;
  const clgt_words words = clgt_words_of(name);
  clgt_device device = modest[0];
  CLGT_EACH_WORD(word, words)
    if (clgt_find(clgt_cpu_words, word) >= 0) device = modest[1];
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

static inline clgt_kinship clgt_kinship_of(const clgt_device *device, const clgt_keys *keys,
                                           const clgt_file_row *file) {
  const char *design = clgt_is(device->architecture, "") ? keys->target : device->architecture;
  const int is_alike = clgt_is_cpu(device) ? device->vector_bytes == file->device.vector_bytes
                                           : *design && clgt_is(design, file->architecture);
  if (clgt_is(keys->model, file->model) && clgt_is(keys->platform, file->platform) &&
      device->compute_units == file->device.compute_units)
    return CLGT_OWN;
  if (!*keys->vendor || !clgt_is(keys->vendor, file->vendor) ||
      !clgt_is(device->kind, file->device.kind))
    return CLGT_STRANGER;
  return is_alike && !device->is_only_a_name ? CLGT_ARCHITECTURE : CLGT_VENDOR;
}

static inline int clgt_has_outgrown(const clgt_routine_row *routine, const clgt_device *device,
                                    const clgt_device *lender) {
  return (clgt_is_cpu(device) && device->vector_bytes != lender->vector_bytes) ||
         (routine->needs & device->features & ~lender->features);
}

/* The first class that the device measures up to. Any does to the last. */
static inline int clgt_class_of(const clgt_device *device, const char *vendor) {
  int number = 0;
  for (; number < ${len(tables.classes) - 1}; number++) {
    const clgt_class_row *its = &clgt_class_rows[number];
    int is_met = its->is_cpu == clgt_is_cpu(device) && !(its->features & ~device->features) &&
                 (!*its->vendor || clgt_is(its->vendor, vendor)) &&
                 its->vector_bytes <= device->vector_bytes &&
                 its->local_bytes <= device->local_bytes &&
                 its->max_group_size <= device->max_group_size;
    for (int i = 0; i < 3; i++) is_met &= its->max_group_shape[i] <= device->max_group_shape[i];
    if (is_met) break;
  }
  return number;
}
