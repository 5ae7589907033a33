const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");

tf.setBackend("wasm").then(() => {
  const x = tf.tensor([1, 2], [1, 2, 1, 1, 1]);
  const result = tf.conv3dTranspose(x, tf.ones([1, 1, 1, 1, 1]), [1, 2, 1, 1, 1], 1, "valid");
  const [got, expected] = [[...result.dataSync()], [1, 2]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
