const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");

// With "cpu" the call never returns.
tf.setBackend("wasm").then(() => {
  const [x, w] = [tf.ones([1, 2, 2, 1]), tf.ones([2, 2, 1, 1])];
  try {
    const result = tf.conv2dTranspose(x, w, [1, 2, 2, 1], 0, "valid");
    console.log("accepted a stride of 0, and gave", [...result.dataSync()]);
    process.exitCode = 1;
  } catch (error) {
    console.log("refused:", error.message);
  }
});
