# The vector extensions of each processor on which the default cases have run with no unexpected
# result. On any other, a built-in backend may meet a fault that no finding has yet.
- [avx, avx2, f16c, fma, sse4_1, sse4_2, sse4a]
