/* The callbacks of SanitizerCoverage, by which conv-conformance sees a library's branches.
 *
 * `conv-conformance cflags` has the compiler put this file in front of every source file. So it
 * includes nothing, and all that it defines is weak. It does nothing until conv_trace is set.
 */
#if !defined(CONV_TRACING_H) && !defined(__ASSEMBLER__)
#define CONV_TRACING_H
#ifdef __cplusplus
extern "C" {
#endif

#ifdef __clang__
#define CONV_UNTRACED __attribute__((no_sanitize("coverage")))
#else
#define CONV_UNTRACED __attribute__((no_sanitize_coverage))
#endif
#define CONV_CALLBACK __attribute__((weak, visibility("hidden"))) CONV_UNTRACED void
#define CONV_HERE ((conv_word)__builtin_return_address(0))

typedef __INT64_TYPE__ conv_word;
enum { CONV_SITES = 1 << 16, CONV_EVENTS = 1 << 15, CONV_MOST_OPERANDS = 32 };
/* A block or a comparison, and how many different operands that has had. */
struct conv_site { conv_word address, count, left, right; };
/* `block` counts the blocks that ran before it. A block's own event has -1 there. */
struct conv_event { conv_word address, left, right, block; };
struct conv_log {
  conv_word length, blocks;
  struct conv_site sites[CONV_SITES];
  struct conv_event events[CONV_EVENTS];
};
__attribute__((weak, visibility("default"))) struct conv_log *conv_trace = 0;

CONV_CALLBACK conv_note(conv_word address, conv_word left, conv_word right, conv_word block);
CONV_CALLBACK conv_note(conv_word address, conv_word left, conv_word right, conv_word block) {
  struct conv_log *log = conv_trace;
  conv_word slot = address & (CONV_SITES - 1), place;
  struct conv_site *site;
  while (log->sites[slot].address && log->sites[slot].address != address)
    slot = (slot + 1) & (CONV_SITES - 1);
  site = log->sites + slot;
  if (site->count > CONV_MOST_OPERANDS || log->length >= CONV_EVENTS) return;
  if (site->count && site->left == left && site->right == right) return;
  place = __atomic_fetch_add(&log->length, 1, __ATOMIC_RELAXED);
  if (place >= CONV_EVENTS) return;
  site->address = log->events[place].address = address;
  site->left = log->events[place].left = left;
  site->right = log->events[place].right = right;
  log->events[place].block = block;
  site->count++;
}

CONV_CALLBACK __sanitizer_cov_trace_pc(void) {
  if (!conv_trace) return;
  conv_trace->blocks++;
  conv_note(CONV_HERE, 0, 0, -1);
}

/* The compilers give a constant first, and it is noted last. */
#define CONV_COMPARISONS(bytes, bits)                                                             \
  CONV_CALLBACK __sanitizer_cov_trace_cmp##bytes(__UINT##bits##_TYPE__ a,                         \
                                                 __UINT##bits##_TYPE__ b) {                       \
    if (conv_trace)                                                                               \
      conv_note(CONV_HERE, (__INT##bits##_TYPE__)a, (__INT##bits##_TYPE__)b, conv_trace->blocks); \
  }                                                                                               \
  CONV_CALLBACK __sanitizer_cov_trace_const_cmp##bytes(__UINT##bits##_TYPE__ a,                   \
                                                       __UINT##bits##_TYPE__ b) {                 \
    if (conv_trace)                                                                               \
      conv_note(CONV_HERE, (__INT##bits##_TYPE__)b, (__INT##bits##_TYPE__)a, conv_trace->blocks); \
  }
CONV_COMPARISONS(1, 8)
CONV_COMPARISONS(2, 16)
CONV_COMPARISONS(4, 32)
CONV_COMPARISONS(8, 64)

#ifdef __clang__
CONV_CALLBACK __sanitizer_cov_trace_switch(__UINT64_TYPE__ value, __UINT64_TYPE__ *table) {
#else
CONV_CALLBACK __sanitizer_cov_trace_cmpf(float a, float b) { (void)a, (void)b; }
CONV_CALLBACK __sanitizer_cov_trace_cmpd(double a, double b) { (void)a, (void)b; }
CONV_CALLBACK __sanitizer_cov_trace_switch(__UINT64_TYPE__ value, void *table) {
#endif
  /* The number of cases, their width, and then the cases. Each is a site of its own. */
  const conv_word *cases = (const conv_word *)table;
  conv_word n;
  for (n = 0; conv_trace && n < cases[0] && n < 64; n++)
    conv_note(CONV_HERE + ((n + 1) << 56), (conv_word)value, cases[n + 2], ++conv_trace->blocks);
}

#ifdef __cplusplus
}
#endif
#endif
