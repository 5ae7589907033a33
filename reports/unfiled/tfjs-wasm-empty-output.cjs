const tf = require("@tensorflow/tfjs");
require("@tensorflow/tfjs-backend-wasm");

tf.setBackend("wasm").then(() => {
  // Leave something other than zeros on the heap.
  tf.dispose(Array.from({ length: 100 }, () => tf.tensor([7, 7])));
  const result = tf.zeros([0, 2]).sum(0);
  const [got, expected] = [[...result.dataSync()], [0, 0]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
