# The vector extensions of each processor on which the default cases have run with no unexpected
# result. On any other, a built-in backend may meet a fault that no finding has yet.
- [avx, avx2, avx512_bf16, avx512_bitalg, avx512_vbmi2, avx512_vnni, avx512_vp2intersect,
   avx512_vpopcntdq, avx512bw, avx512cd, avx512dq, avx512f, avx512ifma, avx512vbmi, avx512vl,
   avx_vnni, f16c, fma, sse4_1, sse4_2, sse4a]
