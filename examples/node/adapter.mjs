// A complete adapter for docs/protocol.md. It computes plain 1-D convolutions in float32, and their
// gradients.
import { readSync, writeSync } from "node:fs";

function read(length) {
  const bytes = new Uint8Array(length);
  for (let done = 0; done < length; ) done += readSync(0, bytes, done, length - done) || process.exit();
  return bytes;
}
const size = (shape) => shape.reduce((product, n) => product * n, 1);
const zeros = (shape) => ({ shape, values: new Float64Array(size(shape)) });

function answer({ request, conv }, [x, w, b, dy]) {
  if (request === "start") return [{ facts: { protocol: 1, operations: ["forward", "backward"] } }];
  const plain = !conv.transposed && conv.groups === 1 && conv.padding_mode === "zeros";
  if (!x || !plain || conv.input.length > 1 || conv.dtype !== "float32") return [{ status: "unsupported", text: "not plain 1-D float32" }];
  const [N, I, W] = x.shape, [O, , K] = w.shape, [P] = conv.output;
  if (w.shape[1] !== I || (b && b.shape[0] !== O) || Math.min(K, conv.stride[0], conv.dilation[0]) < 1)
    return [{ status: "raised", text: "these sizes do not fit" }];
  const [y, dx, dw, db] = [[N, O, P], x.shape, w.shape, [O]].map(zeros);
  y.values.forEach((_, at) => {
    const [n, o, p] = [Math.floor(at / P / O), Math.floor(at / P) % O, at % P], g = dy ? dy.values[at] : 0;
    y.values[at] = b ? b.values[o] : 0;
    db.values[o] += g;
    for (let tap = 0; tap < I * K; tap++) {
      const q = p * conv.stride[0] + (tap % K) * conv.dilation[0] - conv.padding[0][0];
      const [xi, wi] = [(n * I + Math.floor(tap / K)) * W + q, o * I * K + tap];
      if (q < 0 || q >= W) continue;
      y.values[at] += x.values[xi] * w.values[wi];
      dx.values[xi] += g * w.values[wi];
      dw.values[wi] += g * x.values[xi];
    }
  });
  return [{}, dy ? Object.entries({ input: dx, kernel: dw, bias: db }).map(([role, a]) => (conv.wrt.includes(role) ? a : null)) : [y]];
}

for (;;) {
  const line = [];
  while (line.at(-1) !== 10) line.push(read(1)[0]);
  const message = JSON.parse(Buffer.from(line).toString().slice("@conv ".length));
  const bytes = message.arrays.map((a) => a && read((size(a.shape) * a.dtype.slice(-2)) / 8));
  const given = message.arrays.map((a, n) => a && { ...a, values: new Float32Array(bytes[n].buffer, 0, bytes[n].length >> 2) });
  const [fields, results = []] = answer(message, given);
  const arrays = results.map((a) => a && { dtype: "float32", shape: a.shape });
  writeSync(1, `@conv ${JSON.stringify({ status: "ok", ...fields, arrays })}\n`);
  for (const a of results) if (a) writeSync(1, Float32Array.from(a.values));
}
