## Assembles a kernel's source, and rewrites PTX as model/ptx_retarget.py does.
<%!
  from clgemm_tuner.interop.c_header.tables import literal
  from clgemm_tuner.model.ptx_retarget import MIN_VERSION, MARKER, STEP
%>\
typedef struct { char *text; size_t room, length; } clgt_output;

static inline void clgt_write(clgt_output *output, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++, output->length++)
    if (output->length < output->room) output->text[output->length] = text[i];
}

static inline void clgt_write_text(clgt_output *output, const char *text) {
  clgt_write(output, text, strlen(text));
}

/* A piece is the number of a line or, if negative, a list of pieces. */
static inline void clgt_write_piece(clgt_output *output, int piece) {
  if (piece >= 0) clgt_write_text(output, clgt_lines[piece]);
  else CLGT_EACH(part, -1 - piece) clgt_write_piece(output, *part);
}

static inline size_t clgt_source(const clgt_kernel *kernel, char *result, size_t room) {
  clgt_output output = {result, room, 0};
  clgt_write_piece(&output, kernel->source);
  return output.length;
}

/* If `text` comes next, advances past it and returns 1. */
static inline int clgt_consume(const char **at, const char *end, const char *text) {
  const size_t length = strlen(text);
  if ((size_t)(end - *at) < length || memcmp(*at, text, length) != 0) return 0;
  *at += length;
  return 1;
}

static inline int clgt_consume_number(const char **at, const char *end) {
  int number = 0;
  while (*at < end && **at >= '0' && **at <= '9' && number < 1000) number = 10 * number + *(*at)++ - '0';
  return number;
}

/* Changes the target to sm_90a, and uncomments Hopper's instructions. They were compiled as
 * comments, because no build option selects that target. */
static inline void clgt_retarget(const char *at, const char *end, clgt_output *output) {
  int bounds_group = 0;
  while (at < end) {
    const char *from = at;
    if (clgt_consume(&at, end, ${literal(MARKER)})) continue;
    if (clgt_consume(&at, end, ".version ")) {
      const int first = clgt_consume_number(&at, end), is_version = clgt_consume(&at, end, ".");
      if (is_version && 10000 * first + clgt_consume_number(&at, end) < ${10000 * MIN_VERSION[0] + MIN_VERSION[1]}) {
        clgt_write_text(output, ".version ${"%d.%d" % MIN_VERSION}");
        continue;
      }
    } else if (clgt_consume(&at, end, ".target sm_90")) {
      if (at == end || strchr(", \t\r\n", *at)) {
        clgt_write_text(output, ".target sm_90a");
        continue;
      }
    } else if (clgt_consume(&at, end, ".reqntid ")) {
      bounds_group = 1;
    } else if (*at++ == '\n' && bounds_group) {
      clgt_write_text(output, "\n.minnctapersm 1");
      bounds_group = 0;
    }
    clgt_write(output, from, (size_t)(at - from));
  }
}

static inline size_t clgt_after_build(const clgt_kernel *kernel, const char *binary, size_t size,
                                      char *result, size_t room) {
  clgt_output output = {result, room, 0};
  if (clgt_equal(kernel->step, ${literal(STEP)})) clgt_retarget(binary, binary + size, &output);
  else clgt_write(&output, binary, size);
  return output.length;
}
