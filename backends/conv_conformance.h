/* conv_conformance.h: what a library exports to have its convolution checked.
 *
 *     cc -O2 -shared -fPIC mine.c -o libmine.so
 *     conv-conformance run --backend ./libmine.so
 *
 * BUFFERS are dense, with the last axis fastest. N is batch, I in_channels, O out_channels and
 * G groups; "input...", "kernel..." and "output..." are `rank` spatial axes each.
 *
 *     x, dx    [N][I][input...]
 *     y, dy    [N][O][output...]
 *     w, dw    [O][I/G][kernel...]    or, when transposed,  [I][O/G][kernel...]
 *     b, db    [O]
 *
 * In conformance.yaml, the backend's options `layout: NHWC` and `kernel_layout: HWIO` (or any
 * other order of these letters) move the axes, for every rank.
 *
 * The caller owns every buffer, and it lasts for one call. It is aligned for its element type
 * only, unless the option `alignment` asks for more bytes. x, w, b and dy are read-only. y, dx, dw
 * and db arrive full of NaN: set every element, and do not add to what is there. Touch nothing
 * before or after a buffer, not even with a read whose value goes unused. Finish all work before
 * returning: a wrapper of a GPU kernel copies in, synchronises and copies out.
 *
 * THE CONVOLUTION does not flip its kernel. Group g joins the input channels from g*I/G on with
 * the output channels from g*O/G on. Below, i and o count channels within a group, t is a kernel
 * tap, and on each axis  q = p*stride + t*dilation - pad_before.
 *
 *     plain         y[n][g*O/G + o][p] += w[g*O/G + o][i][t] * x[n][g*I/G + i][q]
 *     transposed    y[n][g*O/G + o][q] += w[g*I/G + i][o][t] * x[n][g*I/G + i][p]
 *
 * y starts as its channel's bias, or 0. A term whose q lies outside its axis is left out. So padding
 * is zeros, and a transposed convolution crops by it. A dilation of 1 means adjacent taps. Either
 * amount of padding may be negative; a transposed convolution's output padding is already
 * subtracted from pad_after. With span = dilation*(kernel - 1) + 1, `output` is
 *
 *     plain         floor((input + pad_before + pad_after - span) / stride) + 1
 *     transposed    (input - 1)*stride + span - pad_before - pad_after
 *
 * or 0 where that is negative. dx, dw and db are the gradients of the sum of y*dy.
 *
 * TYPES: all buffers of a call have the element type that `dtype` names. Sum the two 16-bit types
 * in float or wider, and round once.
 */
#ifndef CONV_CONFORMANCE_H
#define CONV_CONFORMANCE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32)
#define CONV_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define CONV_EXPORT __attribute__((visibility("default")))
#else
#define CONV_EXPORT
#endif

#define CONV_VERSION 1

enum {
  CONV_FLOAT32 = 0, /* float */
  CONV_FLOAT64 = 1, /* double */
  CONV_FLOAT16 = 2, /* 16 bits: IEEE 754 binary16 */
  CONV_BFLOAT16 = 3 /* 16 bits: the upper half of a float */
};

enum {
  /* Every result that was asked for is written. */
  CONV_OK = 0,
  /* The problem is sound, but this library does not compute it. The case is skipped, unless it
   * lies inside the backend's `scope`. */
  CONV_UNSUPPORTED = 1,
  /* The problem has no meaning: groups, or a kernel size, stride or dilation, is less than 1, or
   * groups does not divide I and O. Such problems are tried, so test for them first. A problem
   * with an output size of 0, or with an output padding as large as its stride, may be rejected
   * or computed. A batch of 0 is sound: dw and db are then zeros. */
  CONV_REJECTED = 2
};

/* Later versions only append fields. */
typedef struct {
  int32_t version; /* the caller's CONV_VERSION */
  int32_t dtype;
  int32_t rank; /* 1, 2 or 3 */
  int32_t transposed;
  int64_t batch, in_channels, out_channels, groups;
  /* The first `rank` entries count, slowest axis first. The rest are 1, and 0 for the padding. */
  int64_t input[3], kernel[3], output[3], stride[3], dilation[3], pad_before[3], pad_after[3];
} conv_problem;

/* A library exports conv_forward, conv_backward or both. b is NULL where there is no bias. */
CONV_EXPORT int conv_forward(const conv_problem *problem, const void *x, const void *w,
                             const void *b, void *y);

/* dx, dw and db are NULL where not wanted. */
CONV_EXPORT int conv_backward(const conv_problem *problem, const void *x, const void *w,
                              const void *dy, void *dx, void *dw, void *db);

enum {
  CONV_RELU = 1,
  CONV_RELU6 = 2,
  CONV_LEAKY_RELU = 3, /* parameters[0] is the slope below 0 */
  CONV_CLAMP = 4,      /* between parameters[0] and parameters[1] */
  CONV_HARDSWISH = 5,
  CONV_SILU = 6,
  CONV_GELU = 7,
  CONV_GELU_TANH = 8,
  CONV_TANH = 9,
  CONV_SIGMOID = 10
};

typedef struct {
  int32_t kind; /* return CONV_UNSUPPORTED for one that you do not know */
  double parameters[2];
} conv_activation;

/* Optional: the same with an activation after the bias. A library that exports these gets the
 * cases that have one. The backward pass also gets b, from which it can compute y again. */
CONV_EXPORT int conv_forward_activated(const conv_problem *problem,
                                       const conv_activation *activation, const void *x,
                                       const void *w, const void *b, void *y);
CONV_EXPORT int conv_backward_activated(const conv_problem *problem,
                                        const conv_activation *activation, const void *x,
                                        const void *w, const void *b, const void *dy, void *dx,
                                        void *dw, void *db);

#ifdef __cplusplus
}
#endif

#endif
