const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");

tf.setBackend("wasm").then(() => {
  const x = tf.range(1, 11).reshape([1, 1, 10, 1]);
  const result = tf.conv2d(x, tf.ones([1, 2, 1, 1]), 5, "same");
  const [got, expected] = [[...result.dataSync()], [3, 13]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
