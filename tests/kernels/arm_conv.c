/* A 1-D convolution whose rows are summed with NEON or, where the compiler has it, SVE.
 * -DEIGHT_LANES and -DWHOLE_VECTORS each plant a fault. */
#include "conv_conformance.h"

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

static void add_scaled(float *y, const float *x, float w, int64_t count) {
  for (int64_t at = 0; at < count; at += svcntw()) {
    svbool_t lanes = svwhilelt_b32(at, count);
#ifdef EIGHT_LANES
    lanes = svand_z(lanes, lanes, svwhilelt_b32(0, 8));
#endif
    svst1(lanes, y + at, svmla_x(lanes, svld1(lanes, y + at), svld1(lanes, x + at), w));
  }
}
#else
#include <arm_neon.h>

static void add_scaled(float *y, const float *x, float w, int64_t count) {
  int64_t at = 0;
  for (; at + 4 <= count; at += 4)
    vst1q_f32(y + at, vfmaq_n_f32(vld1q_f32(y + at), vld1q_f32(x + at), w));
#ifdef WHOLE_VECTORS
  volatile float32x4_t tail = vld1q_f32(x + at);
  for (int lane = 0; at < count; at++) y[at] += w * tail[lane++];
#endif
  for (; at < count; at++) y[at] += w * x[at];
}
#endif

int conv_forward(const conv_problem *p, const void *x, const void *w, const void *b, void *y) {
  if (p->rank != 1 || p->transposed || p->dtype != CONV_FLOAT32 || p->groups != 1 ||
      p->stride[0] != 1 || p->dilation[0] != 1 || p->pad_before[0] || p->pad_after[0])
    return CONV_UNSUPPORTED;
  for (int64_t n = 0; n < p->batch; n++)
    for (int64_t o = 0; o < p->out_channels; o++) {
      float *row = (float *)y + (n * p->out_channels + o) * p->output[0];
      for (int64_t at = 0; at < p->output[0]; at++) row[at] = b ? ((const float *)b)[o] : 0;
      for (int64_t i = 0; i < p->in_channels; i++)
        for (int64_t t = 0; t < p->kernel[0]; t++)
          add_scaled(row, (const float *)x + (n * p->in_channels + i) * p->input[0] + t,
                     ((const float *)w)[(o * p->in_channels + i) * p->kernel[0] + t], p->output[0]);
    }
  return CONV_OK;
}
