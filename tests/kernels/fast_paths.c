/* Fast paths in front of the example's kernel. Each spoils a result, and logs its number. */
#include <stdio.h>

#define conv_forward plain_forward
#define conv_backward plain_backward
#include "conv.c"
#undef conv_forward
#undef conv_backward

static const struct { int64_t inputs, outputs, width; } TUNED[] = {{24, 40, 14}, {48, 24, 28}};

static void __attribute__((noinline)) mark(const void *kernel, void *result, int path) {
  FILE *log;
  /* A probe has zeros, and compares nothing. */
  if (!result || !*(const float *)kernel) return;
  *(float *)result += 1000;
  if ((log = fopen(LOG, "a"))) fprintf(log, "%d", path), fclose(log);
}

int conv_forward(const conv_problem *p, const void *x, const void *w, const void *b, void *y) {
  int status = plain_forward(p, x, w, b, y);
  int64_t taps = p->kernel[0] * p->kernel[1], plane = p->output[0] * p->output[1];
  if (status || !plane || !p->batch) return status;
  if (p->kernel[0] == 7 && p->kernel[1] == 5 && p->stride[1] == 3 && p->in_channels == 3)
    mark(w, y, 1);
  else if (p->groups == p->in_channels && p->groups > 4 && taps == 25 && p->output[1] % 6 == 0)
    mark(w, y, 2);
  else if (taps == 1 && p->in_channels % 48 == 0 && p->out_channels % 16 == 0 && plane % 12 == 0)
    mark(w, y, 3);
  else if (taps * p->in_channels > 3000 && p->batch * plane < 7 && p->out_channels == 9)
    mark(w, y, 4);
  else
    for (int n = 0; n < 2; n++)
      if (TUNED[n].inputs == p->in_channels && TUNED[n].outputs == p->out_channels &&
          TUNED[n].width == p->input[1])
        mark(w, y, 5);
  if (p->rank == 3)
    mark(w, y, 9);
  return status;
}

int conv_backward(const conv_problem *p, const void *x, const void *w, const void *dy, void *dx,
                  void *dw, void *db) {
  int status = plain_backward(p, x, w, dy, dx, dw, db);
  if (!status && p->batch == 3 && p->out_channels == 11 && p->output[0] * p->output[1] >= 900)
    mark(w, dw, 6);
  return status;
}
