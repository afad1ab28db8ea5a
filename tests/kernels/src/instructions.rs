//! Tensor cores, asynchronous copies, `match`, wide atomics, and the math whose machine code is checked.

use gridsync_device::{
    Block, Global, Input, Output, Shared, async_copy, bf16, f16, kernel, math,
    mma::{A, B, C, Half},
};

/// Adds to each warp's tile of `c` the product of its tiles of `a` and `b`. All are stored by rows.
fn multiply<T: Half>(block: Block, a: Input<T>, b: Input<T>, c: Global<f32>) {
    let warp = block.warp();
    let tile = (block.rank() * block.threads().div_ceil(32) + warp.rank()) as usize;
    let (a, b, c) = (a.row(tile, 16 * 16), b.row(tile, 16 * 8), c.row(tile, 16 * 8));
    let a = A::from_fn(warp, |row, column| a.get(row * 16 + column));
    let b = B::from_fn(warp, |row, column| b.get(row * 8 + column));
    let sums = warp.mma(a, b, C::from_fn(warp, |row, column| c.get(row * 8 + column)));
    sums.for_each(warp, |row, column, sum| c.set(row * 8 + column, sum));
}

/// As `multiply`.
#[kernel]
pub unsafe fn multiply_f16(block: Block, a: Input<f16>, b: Input<f16>, c: Global<f32>) {
    multiply(block, a, b, c);
}

/// As `multiply`.
#[kernel(min_arch = 80)]
pub unsafe fn multiply_bf16(block: Block, a: Input<bf16>, b: Input<bf16>, c: Global<f32>) {
    multiply(block, a, b, c);
}

/// A product between two branches on one condition, which invites the compiler to copy it into both sides.
#[kernel(threads = 32)]
pub unsafe fn guarded_product(block: Block, a: [f16; 8], b: [f16; 4], c: Global<f32>) {
    let (me, a, b) = (block.thread_rank() as usize, bytemuck::cast(a), bytemuck::cast(b));
    let start = if me < c.len() { c.get(me) } else { 0.0 };
    let sums = block.warp().mma(A::<f16>(a), B(b), C([start; 4]));
    if me < c.len() {
        c.set(me, sums.0[0]);
    }
}

/// For each thread, the lanes that have its key, and those that have its key's low half.
#[kernel]
pub unsafe fn matching_lanes(block: Block, keys: Input<u64>, lanes: Output<[u32; 2]>) {
    let key = keys.get(block.thread_rank());
    let found = [block.warp().match_any(key), block.warp().match_any(key as u32)];
    lanes.fill(|_| found);
}

/// What [`reverse_tiles`] can leave out.
#[allow(missing_docs, reason = "each is the call of that name")]
pub mod omit {
    pub const NOTHING: u32 = 0;
    pub const COMMIT: u32 = 1;
    pub const WAIT: u32 = 2;
    pub const BARRIER_BEFORE_READING: u32 = 3;
    pub const BARRIER_AFTER_READING: u32 = 4;
}

/// Reverses each tile of `x`, while the next is copied in.
#[kernel(min_arch = 80)]
pub unsafe fn reverse_tiles(
    block: Block,
    x: Input<u32>,
    y: Global<u32>,
    width: usize,
    omitted: u32,
    room: Shared<u32, 512, 2>,
) {
    let tiles = x.len() / width;
    for tile in 0..=tiles {
        if tile < tiles {
            // SAFETY: a barrier follows the last reads of this half, and a wait and a barrier precede the next.
            unsafe {
                async_copy::load_together(block, room.row(tile % 2, width), x.row(tile, width))
            };
        }
        if omitted != omit::COMMIT {
            async_copy::commit();
        }
        let Some(last) = tile.checked_sub(1) else { continue };
        if omitted != omit::WAIT {
            async_copy::wait::<1>();
        }
        if omitted != omit::BARRIER_BEFORE_READING {
            block.sync();
        }
        for i in block.indices(width) {
            y.set(last * width + i, room.row(last % 2, width).get(width - 1 - i));
        }
        if omitted != omit::BARRIER_AFTER_READING {
            block.sync();
        }
    }
}

/// Each thread copies in `len` elements of its own, in the newer of two groups, and doubles them in `x`.
#[kernel(min_arch = 80, threads = 32)]
pub unsafe fn double_own(
    block: Block,
    x: Global<u16>,
    len: usize,
    early: u32,
    room: Shared<u16, 16, 32>,
) {
    let me = block.thread_rank() as usize;
    let (mine, copy) = (x.row(me, len), room.row(me, len));
    async_copy::commit();
    // SAFETY: only this thread uses either part, after its wait.
    unsafe { async_copy::load(copy, mine) };
    async_copy::commit();
    if early == 0 {
        async_copy::wait::<0>()
    } else {
        async_copy::wait::<1>()
    }
    for i in 0..len {
        mine.set(i, 2 * copy.get(i));
    }
}

/// Every thread adds 1 to 8 to each run of `sums` from `start`, and to one past its end.
#[kernel]
pub unsafe fn add_runs(_: Block, sums: Global<f32>, start: usize) {
    let sums = sums.part(start, sums.len() - start);
    for run in 0..=sums.len().div_ceil(8) {
        sums.atomic_add_run(run, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    }
}

/// Transposes a matrix of `2 · R` rows and `K` columns.
#[kernel(instances(transpose_6x5 = <3, 5>, transpose_64x33 = <32, 33>))]
pub unsafe fn transpose<const R: usize, const K: usize>(
    block: Block,
    x: Input<u32>,
    y: Output<u32>,
    tile: Shared<u32, 2, R, K>,
) {
    block.indices(tile.len()).for_each(|i| tile.set(i, x.get(i)));
    block.sync();
    y.fill(|i| tile.row(i % (2 * R), K).get(i / (2 * R)));
}

macro_rules! one_function {
    ($($name:ident: |$x:ident, $y:pat_param| $result:expr;)*) => {$(
        /// One function, whose instructions are counted.
        #[kernel]
        pub unsafe fn $name(_: Block, $x: f32, other: f32, out: Global<f32>) {
            let $y = other;
            out.set(0, $result);
        }
    )*};
}

one_function! {
    only_copy: |x, _| x;
    only_exp2: |x, _| math::exp2(x);
    only_ln: |x, _| math::ln(x);
    only_log2: |x, _| math::log2(x);
    only_sin: |x, _| math::sin(x);
    only_cos: |x, _| math::cos(x);
    only_tanh: |x, _| math::tanh(x);
    only_pow: |x, y| math::pow(x, y);
    only_fast: |x, y| math::fast_tanh(math::fast_sin(math::fast_cos(math::fast_pow(x, y))));
}

/// The manual's instruction of one's own.
#[cfg(target_arch = "nvptx64")]
fn dot4(a: u32, b: u32, mut sum: u32) -> u32 {
    // SAFETY: arithmetic on registers.
    unsafe {
        core::arch::asm!("dp4a.u32.u32 {0}, {1}, {2}, {0};", inout(reg32) sum, in(reg32) a, in(reg32) b,
            options(pure, nomem, nostack));
    }
    sum
}

#[cfg(not(target_arch = "nvptx64"))]
fn dot4(a: u32, b: u32, sum: u32) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.fold(sum, |sum, (a, b)| sum.wrapping_add(u32::from(a) * u32::from(b)))
}

/// Applies that instruction to each three operands.
#[kernel]
pub unsafe fn dot_bytes(_: Block, x: Input<[u32; 3]>, y: Output<u32>) {
    y.fill(|i| dot4(x.get(i)[0], x.get(i)[1], x.get(i)[2]));
}
