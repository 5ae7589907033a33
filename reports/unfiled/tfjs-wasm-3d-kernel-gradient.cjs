const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");

tf.setBackend("wasm").then(() => {
  const x = tf.tensor([1, 2, 3], [1, 1, 1, 3, 1]);
  const result = tf.grad((w) => tf.conv3d(x, w, 2, "valid"))(tf.ones([1, 1, 1, 1, 1]));
  const [got, expected] = [[...result.dataSync()], [4]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
