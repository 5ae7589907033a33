# Exits 1 while the larger batch takes over ten times as long to compile.
import os, sys, time
os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
import jax, jax.numpy as jnp

def kernel_gradient(x, w, dy):
    def convolve(w):
        numbers = ("NHWC", "OIHW", "NHWC")
        return jax.lax.conv_general_dilated(x, w, (1, 1), [(2, 2), (1, 1)], None, None, numbers, 8)
    return jax.vjp(convolve, w)[1](dy)

seconds = []
for batch in 33, 67:
    shapes = (batch, 5, 4, 8), (8, 1, 3, 2), (batch, 7, 5, 8)
    lowered = jax.jit(kernel_gradient).lower(*map(jnp.ones, shapes))
    start = time.perf_counter()
    lowered.compile()
    seconds.append(time.perf_counter() - start)
    print(f"batch {batch}: compiled in {seconds[-1]:.1f} s")
sys.exit(seconds[1] > 10 * seconds[0])
