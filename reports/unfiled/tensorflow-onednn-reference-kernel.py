# Exits 1 while the kernel gradient takes over ten times as long with oneDNN as without.
import os, subprocess, sys, time

if sys.argv[1:]:
    import tensorflow as tf
    x = tf.ones([1, 16, 56, 56, 64])
    start = time.perf_counter()
    tf.raw_ops.Conv3DBackpropFilterV2(
        input=x, filter_sizes=[3, 3, 3, 64, 64], out_backprop=x, strides=[1] * 5, padding="SAME"
    ).numpy()
    print(time.perf_counter() - start)
    sys.exit()

seconds = []
for switch in "0", "1":
    env = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": switch, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    seconds.append(float(subprocess.check_output([sys.executable, __file__, "child"], env=env)))
    print(f"TF_ENABLE_ONEDNN_OPTS={switch}: {seconds[-1]:.1f} s")
sys.exit(seconds[1] > 10 * seconds[0])
