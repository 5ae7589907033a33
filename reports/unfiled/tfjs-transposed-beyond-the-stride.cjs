const tf = require("@tensorflow/tfjs");

tf.setBackend("cpu").then(() => {
  const [x, w] = [tf.fill([1, 1, 1, 1], 2), tf.fill([1, 1, 1, 1], 3)];
  let result;
  try {
    result = tf.conv2dTranspose(x, w, [1, 1, 2, 1], 1, "valid");
  } catch (error) {
    return console.log("refused, which is right too:", error.message);
  }
  const [got, expected] = [[...result.dataSync()], [6, 0]];
  console.log("got", got, "expected", expected);
  process.exitCode = `${got}` === `${expected}` ? 0 : 1;
});
