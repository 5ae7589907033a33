// TensorFlow.js, through the protocol of docs/protocol.md. Option: `backend`, cpu or wasm.
import { readSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

class Unsupported extends Error {}

// TensorFlow.js's own ways of saying "not implemented".
const REFUSALS = [
  /dilation rates greater than 1 are not yet supported/,
  /gradient function not found for Conv3DBackpropInputV2/,
  /Either strides? or dilations? must be 1/,
  /wasm backend \w+ does not support dataFormat/,
  /Kernel '\w+' not registered for backend 'wasm'/,
];

let tf;

async function start({ options }) {
  const { backend = "cpu", ...others } = options;
  for (const name in others) throw new Unsupported(`unknown option ${name}; it takes backend`);
  // Gradients are registered only by the whole package, not by tfjs-core.
  const packages = ["@tensorflow/tfjs"];
  if (backend === "wasm") packages.push("@tensorflow/tfjs-backend-wasm");
  const require = createRequire(path.resolve("index.js"));
  try {
    [tf] = packages.map(require);
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
    throw new Unsupported(`not installed; get it with: npm install ${packages.join(" ")}`);
  }
  if (!(await tf.setBackend(backend))) throw new Unsupported(`its ${backend} backend does not start`);
  const versions = { tfjs: tf.version_core, node: process.versions.node };
  // Its cpu backend is plain JavaScript loops.
  const speed = backend === "cpu" ? { multiplications_per_second: 1e6 } : {};
  return { protocol: 1, operations: ["forward", "backward"], versions, device: "cpu", threads: 1, ...speed };
}

const span = (conv, axis) => conv.dilation[axis] * (conv.kernel[axis] - 1) + 1;

// The name of a padding that lays the same windows, if one does.
function paddingName(conv) {
  const [wide, narrow] = conv.transposed ? [conv.output, conv.input] : [conv.input, conv.output];
  const fits = {
    valid: (size, axis) =>
      conv.padding[axis][0] === 0 &&
      narrow[axis] === Math.floor((size - span(conv, axis)) / conv.stride[axis]) + 1,
    same: (size, axis) => {
      const total = Math.max((narrow[axis] - 1) * conv.stride[axis] + span(conv, axis) - size, 0);
      const count = Math.ceil(size / conv.stride[axis]);
      return narrow[axis] === count && conv.padding[axis][0] === Math.floor(total / 2);
    },
  };
  if (conv.padding_name === "valid") return "valid";
  if (!conv.transposed && conv.padding_name === "same") return conv.padding_name;
  const names = conv.padding_name === "same" ? ["same", "valid"] : ["valid", "same"];
  return names.find((name) => wide.every(fits[name]));
}

// The function's name, its arguments after the two tensors, and whether it takes channels first.
function callFor(conv) {
  const { input, stride, dilation, groups } = conv;
  const rank = input.length;
  if (conv.dtype !== "float32") throw new Unsupported("TensorFlow.js computes in float32 only");
  if (conv.padding_mode !== "zeros") throw new Unsupported("TensorFlow.js pads with zeros only");
  if (Object.values(conv.memory).some((view) => view !== "contiguous"))
    throw new Unsupported("TensorFlow.js has no strided views");
  const whole = conv.out_channels % groups === 0;
  const depthwise = groups > 1 && groups === conv.in_channels && whole;
  if (groups !== 1 && !(depthwise && rank === 2 && !conv.transposed))
    throw new Unsupported("TensorFlow.js has no groups but those of depthwiseConv2d");

  let pad = paddingName(conv);
  if (!pad) {
    if (rank === 3) throw new Unsupported("TensorFlow.js pads by name only in 3-D");
    if (conv.padding.flat().some((amount) => amount < 0))
      throw new Unsupported("TensorFlow.js has no negative padding");
    pad = [[0, 0], ...(rank === 1 ? [[0, 0]] : []), ...conv.padding, [0, 0]];
  }
  if (conv.transposed) {
    if (rank === 1) throw new Unsupported("TensorFlow.js has no transposed convolution in 1-D");
    if (dilation.some((step) => step !== 1))
      throw new Unsupported("TensorFlow.js has no dilated transposed convolution");
    if (conv.output_padding.some((extra) => extra < 0))
      throw new Unsupported("TensorFlow.js takes an output shape, and no output padding");
    const shape = [conv.batch, ...conv.output, conv.out_channels];
    return { name: `conv${rank}dTranspose`, rest: [shape, stride, pad] };
  }
  if (rank === 1) return { name: "conv1d", rest: [stride[0], pad, "NWC", dilation[0]] };
  if (rank === 3) return { name: "conv3d", rest: [stride, pad, "NDHWC", dilation] };
  if (depthwise) return { name: "depthwiseConv2d", rest: [stride, pad, "NHWC", dilation] };
  if (conv.layout !== "channels_first") return { name: "conv2d", rest: [stride, pad, "NHWC", dilation] };
  if (Array.isArray(pad)) pad = [[0, 0], [0, 0], ...conv.padding];
  return { name: "conv2d", rest: [stride, pad, "NCHW", dilation], first: true };
}

// In plain JavaScript, so that only the convolution is on trial.
function transposed({ shape, values }, order) {
  const strides = order.map((axis) => shape.slice(axis + 1).reduce((p, n) => p * n, 1));
  const moved = { shape: order.map((axis) => shape[axis]), values: new Float32Array(values.length) };
  let next = 0;
  const copy = (axis, from) => {
    if (axis === order.length) moved.values[next++] = values[from];
    else for (let n = 0; n < moved.shape[axis]; n++) copy(axis + 1, from + n * strides[axis]);
  };
  copy(0, 0);
  return moved;
}

// Returns [y], or [dx, dw, db] if there is a dy. All are in canonical order.
function compute(conv, [x, w, b, dy]) {
  const { name, rest, first } = callFor(conv);
  if (b && b.shape[0] !== conv.out_channels)
    throw new Unsupported("the convolution takes no bias here, so it cannot refuse one");
  const depthwise = name === "depthwiseConv2d";
  if (depthwise && w.shape[1] !== 1) throw new Unsupported("a depthwise filter has no such shape");
  const spatial = conv.input.map((_, axis) => axis + 2);
  const dataOrder = first ? [0, 1, ...spatial] : [0, ...spatial, 1];
  const kernelOrder = [...spatial, 1, 0];
  const tensor = ({ shape, values }, own = shape) => tf.tensor(values, own);
  const restored = (result, order, shape = result.shape) =>
    transposed({ shape, values: result.dataSync() }, order.map((_, axis) => order.indexOf(axis)));

  const filter = transposed(w, kernelOrder);
  const multiplied = [...conv.kernel, conv.in_channels, conv.out_channels / conv.groups];
  const operands = {
    input: tensor(transposed(x, dataOrder)),
    kernel: tensor(filter, depthwise ? multiplied : filter.shape),
    bias: b && tensor(b, first ? [...b.shape, 1, 1] : b.shape),
  };
  const convolve = ({ input, kernel, bias }) => {
    const y = tf[name](input, kernel, ...rest);
    return bias ? y.add(bias) : y;
  };
  if (!dy) return [restored(convolve(operands), dataOrder)];
  const byRole = (tensors) => Object.fromEntries(conv.wrt.map((role, n) => [role, tensors[n]]));
  const gradients = tf.grads((...chosen) => convolve({ ...operands, ...byRole(chosen) }));
  const chosen = conv.wrt.map((role) => operands[role]);
  const { input, kernel, bias } = byRole(gradients(chosen, tensor(transposed(dy, dataOrder))));
  return [
    input && restored(input, dataOrder),
    kernel && restored(kernel, kernelOrder, filter.shape),
    bias && restored(bias, [0], b.shape),
  ];
}

async function answer({ request, conv, ...message }, arrays) {
  if (request === "start") return [{ facts: await start(message) }];
  const { name, rest } = callFor(conv);
  const call = `tf.${name}(x, w, ${JSON.stringify(rest).slice(1, -1)})`;
  if (request === "describe") return [{ facts: { call } }];
  let results;
  tf.tidy(() => {
    results = compute(conv, arrays.map((a) => a && { ...a, values: new Float32Array(a.bytes.buffer) }));
  });
  return [{}, results];
}

function failure(error) {
  const refusal = REFUSALS.map((pattern) => pattern.exec(error.message)).find(Boolean);
  if (error instanceof Unsupported || refusal)
    return { status: "unsupported", text: refusal?.[0] ?? error.message };
  const slip = error instanceof ReferenceError || error instanceof TypeError;
  return { status: slip ? "broken" : "raised", text: `${error.name}: ${error.message}` };
}

function read(length) {
  const bytes = new Uint8Array(length);
  for (let done = 0; done < length; ) done += readSync(0, bytes, done, length - done) || process.exit();
  return bytes;
}

function write(bytes) {
  for (let done = 0; done < bytes.length; ) done += writeSync(1, bytes, done);
}

// Touching process.stdout would make the pipe non-blocking.
console.log = console.warn = console.error;
const ITEM_SIZES = { float16: 2, float32: 4, float64: 8 };
for (;;) {
  const line = [];
  while (line.at(-1) !== 10) line.push(read(1)[0]);
  const message = JSON.parse(Buffer.from(line).toString().slice("@conv ".length));
  const arrays = message.arrays.map(
    (a) => a && { ...a, bytes: read(a.shape.reduce((p, n) => p * n, ITEM_SIZES[a.dtype])) },
  );
  const [fields, results = []] = await answer(message, arrays).catch((error) => [failure(error)]);
  const described = results.map((r) => (r ? { dtype: "float32", shape: r.shape } : null));
  write(Buffer.from(`@conv ${JSON.stringify({ status: "ok", ...fields, arrays: described })}\n`));
  for (const { values } of results.filter(Boolean))
    write(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
}
