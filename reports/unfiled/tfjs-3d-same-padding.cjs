const tf = require("@tensorflow/tfjs");

tf.setBackend("cpu").then(() => {
  const x = tf.tensor([1, 2, 3], [1, 3, 1, 1, 1]);
  const result = tf.conv3d(x, tf.ones([1, 1, 1, 1, 1]), [3, 1, 1], "same");
  const [got, expected] = [[...result.dataSync()], [1]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
