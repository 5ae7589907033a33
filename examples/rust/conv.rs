//! A small, correct convolution and its gradients, in f32.
//!
//!     rustc -O --crate-type cdylib conv.rs
//!     conv-conformance run --backend ./libconv.so
//!
//! `conv-conformance header` prints the contract.

const OK: i32 = 0;
const UNSUPPORTED: i32 = 1;
const REJECTED: i32 = 2;
const FLOAT32: i32 = 0;

#[repr(C)]
pub struct Problem {
    version: i32,
    dtype: i32,
    rank: i32,
    transposed: i32,
    batch: i64,
    in_channels: i64,
    out_channels: i64,
    groups: i64,
    input: [i64; 3],
    kernel: [i64; 3],
    output: [i64; 3],
    stride: [i64; 3],
    dilation: [i64; 3],
    pad_before: [i64; 3],
    pad_after: [i64; 3],
}

/// The axes beyond the rank have the size 1, so every problem can be taken as 3-D.
fn volume(sizes: [i64; 3]) -> i64 {
    sizes.iter().product()
}

fn position(flat: i64, sizes: [i64; 3]) -> [i64; 3] {
    [flat / sizes[2] / sizes[1], flat / sizes[2] % sizes[1], flat % sizes[2]]
}

impl Problem {
    fn check(&self) -> i32 {
        let steps = [self.kernel, self.stride, self.dilation];
        if self.groups < 1
            || self.in_channels % self.groups != 0
            || self.out_channels % self.groups != 0
            || steps.iter().flatten().any(|&step| step < 1)
        {
            return REJECTED;
        }
        if self.dtype == FLOAT32 { OK } else { UNSUPPORTED }
    }

    /// The positions of one input plane and one output plane that a kernel tap joins.
    fn joints(&self, tap: i64) -> Vec<(i64, i64)> {
        let transposed = self.transposed != 0;
        let (narrow, wide) = if transposed { (self.input, self.output) } else { (self.output, self.input) };
        let tap = position(tap, self.kernel);
        let joint = |near| {
            let (at, mut far) = (position(near, narrow), 0);
            for a in 0..3 {
                let q = at[a] * self.stride[a] + tap[a] * self.dilation[a] - self.pad_before[a];
                if q < 0 || q >= wide[a] {
                    return None;
                }
                far = far * wide[a] + q;
            }
            Some(if transposed { (near, far) } else { (far, near) })
        };
        (0..volume(narrow)).filter_map(joint).collect()
    }

    /// Calls `term` with the indices into x, w and y of every product.
    fn each_term(&self, mut term: impl FnMut(usize, usize, usize)) {
        let (inputs, outputs) = (self.in_channels / self.groups, self.out_channels / self.groups);
        for tap in 0..volume(self.kernel) {
            let joints = self.joints(tap);
            for plane in 0..self.batch * self.out_channels {
                let (n, out) = (plane / self.out_channels, plane % self.out_channels);
                for i in 0..inputs {
                    let channel = out / outputs * inputs + i;
                    let filter = if self.transposed != 0 { channel * outputs + out % outputs } else { out * inputs + i };
                    let w = filter * volume(self.kernel) + tap;
                    let x = (n * self.in_channels + channel) * volume(self.input);
                    let y = plane * volume(self.output);
                    for (from, to) in &joints {
                        term((x + from) as usize, w as usize, (y + to) as usize);
                    }
                }
            }
        }
    }

    fn channel_of_output(&self, index: usize) -> usize {
        (index as i64 / volume(self.output) % self.out_channels) as usize
    }
}

fn zeros(count: i64) -> Vec<f64> {
    vec![0.0; count as usize]
}

unsafe fn get(buffer: *const f32, index: usize) -> f64 {
    *buffer.add(index) as f64
}

unsafe fn finish(result: *mut f32, sums: &[f64]) {
    if !result.is_null() {
        sums.iter().enumerate().for_each(|(index, &sum)| *result.add(index) = sum as f32);
    }
}

#[no_mangle]
pub unsafe extern "C" fn conv_forward(p: &Problem, x: *const f32, w: *const f32, b: *const f32, y: *mut f32) -> i32 {
    if p.check() != OK {
        return p.check();
    }
    let mut sums = zeros(p.batch * p.out_channels * volume(p.output));
    if !b.is_null() {
        sums.iter_mut().enumerate().for_each(|(index, sum)| *sum = get(b, p.channel_of_output(index)));
    }
    p.each_term(|i, k, o| sums[o] += get(x, i) * get(w, k));
    finish(y, &sums);
    OK
}

#[no_mangle]
pub unsafe extern "C" fn conv_backward(
    p: &Problem, x: *const f32, w: *const f32, dy: *const f32, dx: *mut f32, dw: *mut f32, db: *mut f32,
) -> i32 {
    if p.check() != OK {
        return p.check();
    }
    let mut by_x = zeros(p.batch * p.in_channels * volume(p.input));
    let mut by_w = zeros(p.in_channels * p.out_channels / p.groups * volume(p.kernel));
    let mut by_b = zeros(p.out_channels);
    p.each_term(|i, k, o| {
        by_x[i] += get(dy, o) * get(w, k);
        by_w[k] += get(dy, o) * get(x, i);
    });
    for index in 0..(p.batch * p.out_channels * volume(p.output)) as usize {
        by_b[p.channel_of_output(index)] += get(dy, index);
    }
    finish(dx, &by_x);
    finish(dw, &by_w);
    finish(db, &by_b);
    OK
}
