/* A small, correct convolution and its gradients, in float and double.
 *
 *     conv-conformance header > conv_conformance.h
 *     cc -O2 -shared -fPIC conv.c -o libconv.so && conv-conformance run --backend ./libconv.so
 */
#include <stdlib.h>

#include "conv_conformance.h"

static int check(const conv_problem *p) {
  if (p->groups < 1 || p->in_channels % p->groups || p->out_channels % p->groups)
    return CONV_REJECTED;
  for (int axis = 0; axis < p->rank; axis++)
    if (p->kernel[axis] < 1 || p->stride[axis] < 1 || p->dilation[axis] < 1) return CONV_REJECTED;
  return p->dtype == CONV_FLOAT32 || p->dtype == CONV_FLOAT64 ? CONV_OK : CONV_UNSUPPORTED;
}

static double get(const conv_problem *p, const void *buffer, int64_t index) {
  return p->dtype == CONV_FLOAT32 ? ((const float *)buffer)[index] : ((const double *)buffer)[index];
}

static void set(const conv_problem *p, void *buffer, int64_t index, double value) {
  if (p->dtype == CONV_FLOAT32) ((float *)buffer)[index] = (float)value;
  else ((double *)buffer)[index] = value;
}

/* The axes beyond the rank have the size 1, so every problem can be taken as 3-D. */
static int64_t volume(const int64_t sizes[3]) { return sizes[0] * sizes[1] * sizes[2]; }

/* One term of the sum: y[out] += x[in] * w[tap]. */
typedef struct { int64_t in, out; } joint;

/* Lists the positions of one input plane and one output plane that a kernel tap joins. */
static int64_t joints_of(const conv_problem *p, int64_t tap, joint *joints) {
  const int64_t *narrow = p->transposed ? p->input : p->output;
  const int64_t *wide = p->transposed ? p->output : p->input;
  int64_t t[3] = {tap / p->kernel[2] / p->kernel[1], tap / p->kernel[2] % p->kernel[1], tap % p->kernel[2]};
  int64_t count = 0;
  for (int64_t near = 0; near < volume(narrow); near++) {
    int64_t at[3] = {near / narrow[2] / narrow[1], near / narrow[2] % narrow[1], near % narrow[2]};
    int64_t far = 0;
    int inside = 1;
    for (int axis = 0; axis < 3; axis++) {
      int64_t q = at[axis] * p->stride[axis] + t[axis] * p->dilation[axis] - p->pad_before[axis];
      inside &= 0 <= q && q < wide[axis];
      far = far * wide[axis] + q;
    }
    if (inside) joints[count++] = p->transposed ? (joint){near, far} : (joint){far, near};
  }
  return count;
}

/* Adds every term to the sums that are not NULL. */
static void accumulate(const conv_problem *p, const void *x, const void *w, const void *dy,
                       double *y, double *dx, double *dw) {
  int64_t inputs = p->in_channels / p->groups, outputs = p->out_channels / p->groups;
  int64_t taps = volume(p->kernel);
  joint *joints = malloc((volume(p->transposed ? p->input : p->output) + 1) * sizeof(joint));
  for (int64_t tap = 0; tap < taps; tap++) {
    int64_t count = joints_of(p, tap, joints);
    for (int64_t n = 0; n < p->batch; n++)
      for (int64_t out = 0; out < p->out_channels; out++)
        for (int64_t i = 0; i < inputs; i++) {
          int64_t in = out / outputs * inputs + i;
          int64_t from = (n * p->in_channels + in) * volume(p->input);
          int64_t to = (n * p->out_channels + out) * volume(p->output);
          int64_t at = (p->transposed ? in * outputs + out % outputs : out * inputs + i) * taps + tap;
          double weight = get(p, w, at), sum = 0;
          for (const joint *j = joints; j < joints + count; j++) {
            if (y) y[to + j->out] += get(p, x, from + j->in) * weight;
            if (dx) dx[from + j->in] += get(p, dy, to + j->out) * weight;
            if (dw) sum += get(p, dy, to + j->out) * get(p, x, from + j->in);
          }
          if (dw) dw[at] += sum;
        }
  }
  free(joints);
}

static double *zeros(const void *wanted, int64_t count) {
  return wanted ? calloc(count + 1, sizeof(double)) : NULL;
}

static void finish(const conv_problem *p, void *result, double *sums, int64_t count) {
  for (int64_t index = 0; result && index < count; index++) set(p, result, index, sums[index]);
  free(sums);
}

int conv_forward(const conv_problem *p, const void *x, const void *w, const void *b, void *y) {
  if (check(p) != CONV_OK) return check(p);
  int64_t plane = volume(p->output), count = p->batch * p->out_channels * plane;
  double *sums = zeros(y, count);
  for (int64_t index = 0; b && index < count; index++)
    sums[index] = get(p, b, index / plane % p->out_channels);
  accumulate(p, x, w, NULL, sums, NULL, NULL);
  finish(p, y, sums, count);
  return CONV_OK;
}

int conv_backward(const conv_problem *p, const void *x, const void *w, const void *dy, void *dx,
                  void *dw, void *db) {
  if (check(p) != CONV_OK) return check(p);
  int64_t plane = volume(p->output), inputs = p->batch * p->in_channels * volume(p->input);
  int64_t weights = p->in_channels * p->out_channels / p->groups * volume(p->kernel);
  double *by_x = zeros(dx, inputs), *by_w = zeros(dw, weights), *by_b = zeros(db, p->out_channels);
  accumulate(p, x, w, dy, NULL, by_x, by_w);
  for (int64_t index = 0; db && index < p->batch * p->out_channels * plane; index++)
    by_b[index / plane % p->out_channels] += get(p, dy, index);
  finish(p, dx, by_x, inputs);
  finish(p, dw, by_w, weights);
  finish(p, db, by_b, p->out_channels);
  return CONV_OK;
}
