//! The twin of each function in `instr::ptx`, where its meaning and its contract are given.

use super::{Access, AsyncCopy, Call, Change, SITE, serve};
use crate::instr::{
    Among, Arithmetic, AtomicScope, Collective, GlobalSpace, GpuScope, Meet, Number, Order, Orders,
    Passing, Register, Relaxed, Selects, ShareUse, Site, Sole, Space, Update, WarpOp,
};
use core::{any::type_name, panic::Location};

/// While it lives, instructions are reported as coming from one site.
pub(crate) struct Attribution(Site);

impl Drop for Attribution {
    #[inline]
    fn drop(&mut self) {
        SITE.set(self.0);
    }
}

#[inline]
pub(crate) fn attribute(site: Site) -> Attribution {
    Attribution(SITE.replace(site))
}

/// While it lives, the caller is held to a promise. It has the one from before.
pub(crate) struct Promise(Orders);

impl Drop for Promise {
    fn drop(&mut self) {
        if !unwinding() {
            serve(|machine, _| machine.promise(self.0));
        }
    }
}

pub(crate) fn promise(orders: Orders) -> Promise {
    let outer = serve(|machine, _| machine.promise(orders));
    // A call within another promises no more than that does.
    if outer > orders && orders != Orders::AsWritten {
        serve(|machine, _| machine.promise(outer));
    }
    Promise(outer)
}

pub(crate) fn order_nothing() -> Promise {
    promise(Orders::Nothing)
}

pub(crate) fn pass(site: Site, what: impl FnOnce() -> Passing) {
    let what = what();
    serve(|machine, _| machine.pass(what, site));
}

pub(crate) fn unwinding() -> bool {
    std::thread::panicking()
}

#[inline]
#[track_caller]
fn access<M: Space, O: Selects<Order>, S: AtomicScope>(address: u64, bytes: usize) -> Access {
    let (site, origin) = (SITE.get(), Location::caller());
    Access { region: M::VALUE, address, bytes, order: O::VALUE, reach: S::VALUE, site, origin }
}

#[track_caller]
pub(crate) unsafe fn load<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    bytes: usize,
) -> [u64; 2] {
    let access = access::<M, O, S>(address, bytes);
    serve(|machine, _| machine.load(access))
}

#[track_caller]
pub(crate) unsafe fn store<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    bytes: usize,
    bits: [u64; 2],
) {
    let access = access::<M, O, S>(address, bytes);
    serve(|machine, _| machine.store(access, bits));
}

/// The offsets of a vector's elements.
fn offsets(element: usize) -> impl Iterator<Item = usize> {
    (0..16).step_by(element).take(4)
}

#[track_caller]
pub(crate) unsafe fn load_vector<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    element: usize,
) -> [u64; 2] {
    let mut bits = [0; 2];
    for offset in offsets(element) {
        // SAFETY: the caller's contract.
        let [value, _] = unsafe { load::<M, O, S>(address + offset as u64, element) };
        bits[offset / 8] |= (value & u64::MAX >> (64 - 8 * element)) << (offset % 8 * 8);
    }
    bits
}

#[track_caller]
pub(crate) unsafe fn store_vector<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    element: usize,
    bits: [u64; 2],
) {
    for offset in offsets(element) {
        let value = bits[offset / 8] >> (offset % 8 * 8) & u64::MAX >> (64 - 8 * element);
        // SAFETY: the caller's contract.
        unsafe { store::<M, O, S>(address + offset as u64, element, [value, 0]) };
    }
}

pub(crate) fn global_proxy_fence() {
    serve(|machine, site| machine.collective(Collective::ProxyFence, site));
}

#[track_caller]
pub(crate) unsafe fn update<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    update: Update,
    number: Number,
    operand: u64,
) -> u64 {
    let access = access::<M, O, S>(address, number.bytes());
    serve(|machine, _| machine.update(access, Change { update, number, operand }, true))
}

#[track_caller]
pub(crate) unsafe fn combine<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    arithmetic: Arithmetic,
    number: Number,
    operand: u64,
) {
    let access = access::<M, O, S>(address, number.bytes());
    let change = Change { update: Update::Combine(arithmetic), number, operand };
    serve(|machine, _| machine.update(access, change, false));
}

#[track_caller]
pub(crate) unsafe fn add_four(address: u64, values: [f32; 4]) {
    for (address, value) in (address..).step_by(4).zip(values) {
        let bits = value.to_bits().into();
        // SAFETY: the caller's contract.
        unsafe {
            combine::<GlobalSpace, Relaxed, GpuScope>(address, Arithmetic::Add, Number::F32, bits)
        };
    }
}

pub(crate) unsafe fn copy_async<const BYTES: u32>(to: u64, from: u64) {
    serve(|machine, site| machine.async_copy(AsyncCopy::Start { to, from, bytes: BYTES }, site));
}

pub(crate) fn commit_copies() {
    serve(|machine, site| machine.async_copy(AsyncCopy::Commit, site));
}

pub(crate) fn wait_for_copies<const PENDING: u32>() {
    serve(|machine, site| machine.async_copy(AsyncCopy::Wait { pending: PENDING }, site));
}

#[cfg(feature = "half")]
pub(crate) fn mma_f16(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4] {
    mma(a, b, c, 75, f32_of_f16)
}

#[cfg(feature = "half")]
pub(crate) fn mma_bf16(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4] {
    mma(a, b, c, 80, |bits| half::bf16::from_bits(bits).to_f32())
}

/// Rounds each sum once, where a card cuts its terms short.
#[cfg(feature = "half")]
fn mma(a: [u32; 4], b: [u32; 2], c: [f32; 4], needs: u32, widen: fn(u16) -> f32) -> [f32; 4] {
    let words = [a[0], a[1], a[2], a[3], b[0], b[1]];
    let (lane, lanes) = serve(|machine, site| machine.pool(words, needs, site));
    // Four neighbouring lanes hold a row of `a` or a column of `b`: `k` is in the word `low` or `high` of one.
    let element = |line: usize, k: usize, [low, high]: [usize; 2]| {
        let word = lanes[4 * line + k % 8 / 2][if k < 8 { low } else { high }];
        f64::from(widen((word >> (k % 2 * 16)) as u16))
    };
    core::array::from_fn(|index| {
        let (of_a, column) = ([index / 2, index / 2 + 2], lane % 4 * 2 + index % 2);
        let products = (0..16).map(|k| element(lane / 4, k, of_a) * element(column, k, [4, 5]));
        (f64::from(c[index]) + products.sum::<f64>()) as f32
    })
}

#[track_caller]
pub(crate) fn fence<O: Selects<Order>, S: AtomicScope>() {
    let origin = Location::caller();
    serve(|machine, _| machine.fence(O::VALUE, S::VALUE, origin));
}

pub(crate) fn declare_shared<T, const N: usize>() -> u64 {
    serve(|machine, _| machine.declare_shared(size_of::<T>(), N))
}

pub(crate) fn declare_flat<T, Array>() -> u64 {
    serve(|machine, _| machine.declare_shared(size_of::<T>(), size_of::<Array>() / size_of::<T>()))
}

pub(crate) fn declare_sole<T, const N: usize>(array: Sole) -> u64 {
    assert!(size_of::<[T; N]>() <= array.bytes());
    declare_shared::<T, N>()
}

pub(crate) fn declare_scratch() -> u64 {
    declare_shared::<u32, { crate::abi::SCRATCH_WORDS }>()
}

pub(crate) fn dynamic_shared<T>() -> u64 {
    serve(|machine, _| machine.dynamic_shared(size_of::<T>()))
}

pub(crate) fn block_barrier() {
    serve(|machine, site| machine.block_barrier(site));
}

fn warp(op: WarpOp, mask: u32, value: u32) -> u32 {
    serve(|machine, site| machine.warp(op, mask, value, site))
}

pub(crate) fn shuffle_from(mask: u32, value: u32, lane: u32) -> u32 {
    warp(WarpOp::From(lane), mask, value)
}

pub(crate) fn shuffle_down(mask: u32, value: u32, distance: u32, last: u32) -> u32 {
    warp(WarpOp::Down { distance, last }, mask, value)
}

pub(crate) fn ballot(mask: u32, vote: bool) -> u32 {
    warp(WarpOp::Ballot, mask, vote.into())
}

pub(crate) fn redux(arithmetic: Arithmetic, number: Number, value: u32) -> u32 {
    warp(WarpOp::Reduce(arithmetic, number), u32::MAX, value)
}

pub(crate) fn match_any(mask: u32, value: u32) -> u32 {
    warp(WarpOp::Match, mask, value)
}

pub(crate) fn warp_barrier(mask: u32) {
    warp(WarpOp::Sync, mask, 0);
}

#[inline]
pub(crate) fn register(register: Register) -> u32 {
    serve(|machine, _| machine.register(register))
}

pub(crate) fn cycles() -> u32 {
    serve(|machine, _| machine.cycles())
}

pub(crate) fn idle(_since: u32, _count: u32) {}

pub(crate) fn nanoseconds() -> u64 {
    serve(|machine, _| machine.nanoseconds())
}

/// A machine's barriers hold a thread at once, so this has no use there.
pub(crate) unsafe fn touch_shared(_: u64) {}

/// A machine's wall clock stands still while it works.
pub(crate) fn timestamp() -> u64 {
    // A timeline takes zero for no time.
    u64::from(cycles()) + 1
}

pub(crate) fn sleep(nanoseconds: u32) {
    serve(|machine, _| machine.sleep(nanoseconds));
}

pub(crate) fn poll_failed(wait: crate::abi::Wait) {
    serve(|machine, site| machine.poll_failed(wait, site));
}

pub(crate) fn exit() -> ! {
    serve(|machine, _| machine.exit())
}

pub(crate) fn trap() -> ! {
    unreachable!("only a launch on a card is told to trap")
}

pub(crate) fn begin_collective<T, O>(among: Among, kind: &'static str, len: usize) {
    let name = |name| if name == type_name::<()>() { "" } else { name };
    let (value, operator) = (name(type_name::<T>()), name(type_name::<O>()));
    serve(|machine, site| {
        machine.begin_collective(Call { among, kind, value, operator, len }, site)
    });
}

pub(crate) fn panic_addresses() -> (u64, u64) {
    unreachable!("only a kernel that `#[kernel]` did not make lacks its launch")
}

pub(crate) fn use_share(how: ShareUse, address: u64, runs: usize, site: Site) {
    serve(|machine, within| machine.use_share(how, address, runs, site, within));
}

pub(crate) fn await_previous_launch() {
    serve(|machine, _| machine.await_previous_launch());
}

pub(crate) fn release_next_launch() {
    serve(|machine, _| machine.release_next_launch());
}

#[track_caller]
pub(crate) unsafe fn reload(
    wanted: bool,
    address: u64,
    (count, element): (usize, usize),
    bits: &mut [u64; 2],
) {
    // SAFETY: the caller's contract.
    unsafe {
        match count {
            _ if !wanted => {}
            1 => bits[0] = load::<GlobalSpace, Relaxed, GpuScope>(address, element)[0],
            _ => *bits = load_vector::<GlobalSpace, Relaxed, GpuScope>(address, element),
        }
    }
}

#[track_caller]
pub(crate) unsafe fn load_state(wanted: bool, address: u64, count: usize) -> [u32; 4] {
    let mut bits = [0; 2];
    // SAFETY: the caller's contract.
    unsafe { reload(wanted, address, (count, 4), &mut bits) };
    bytemuck::must_cast(bits)
}

/// Any bits are correct, and these have neighbouring blocks poll different copies.
pub(crate) unsafe fn near_pages(_: u64) -> u32 {
    0x9e37_79b9u32.wrapping_mul(register(Register::Block(0)))
}

pub(crate) fn prefetch(_: u64) {}

pub(crate) fn rarely() {}

pub(crate) fn no_unrolling() {}

pub(crate) fn mark_repeatable(_: u32, _: u32) {}

pub(crate) fn mark_crews() {}

pub(crate) fn fetch_descriptor(_: u64) {}

pub(crate) fn mark_layout(_: [&mut u32; crate::abi::LAYOUT]) {}

pub(crate) fn mark_annex<const NUMBER: usize>(address: u64) -> u64 {
    address
}

pub(crate) unsafe fn crew_barrier(threads: u32) {
    let id = crate::abi::CREW_BARRIER;
    let named = Collective::Named { meet: Meet::Sync, aligned: true, id, threads, vote: false };
    // SAFETY: the caller's contract.
    unsafe { collective(named) };
}

pub(crate) fn mark_entry<const SIGNATURE: u32, const THREADS: u32, const BLOCKS: u32>() {}

pub(crate) fn sqrt_f32(x: f32) -> f32 {
    x.sqrt()
}

pub(crate) fn sqrt_f64(x: f64) -> f64 {
    x.sqrt()
}

fn flushed(x: f32) -> f32 {
    if x.is_subnormal() { 0f32.copysign(x) } else { x }
}

pub(crate) fn rough_recip(x: f32) -> f32 {
    flushed(flushed(x).recip())
}

pub(crate) fn rough_rsqrt(x: f32) -> f32 {
    f64::from(x).sqrt().recip() as f32
}

pub(crate) fn rough_exp2(x: f32) -> f32 {
    flushed(x.exp2())
}

pub(crate) fn exp2_f32(x: f32) -> f32 {
    x.exp2()
}

pub(crate) fn rough_log2(x: f32) -> f32 {
    flushed(x).log2()
}

pub(crate) fn rough_sin(x: f32) -> f32 {
    flushed(x).sin()
}

pub(crate) fn rough_cos(x: f32) -> f32 {
    x.cos()
}

pub(crate) fn rough_tanh(x: f32) -> f32 {
    x.tanh()
}

#[cfg(feature = "half")]
pub(crate) fn f32_of_f16(bits: u16) -> f32 {
    half::f16::from_bits(bits).to_f32()
}

#[cfg(feature = "half")]
pub(crate) fn f16_of_f32(x: f32) -> u16 {
    if x.is_nan() { 0x7fff } else { half::f16::from_f32(x).to_bits() }
}

#[cfg(feature = "half")]
pub(crate) fn bf16_of_f32(x: f32) -> u16 {
    if x.is_nan() { 0x7fff } else { half::bf16::from_f32(x).to_bits() }
}

pub(crate) fn floor_f32(x: f32) -> f32 {
    x.floor()
}

pub(crate) fn floor_f64(x: f64) -> f64 {
    x.floor()
}

pub(crate) fn fma_f32(x: f32, y: f32, z: f32) -> f32 {
    x.mul_add(y, z)
}

pub(crate) fn fma_f64(x: f64, y: f64, z: f64) -> f64 {
    x.mul_add(y, z)
}

pub(crate) fn min_f32(x: f32, y: f32) -> f32 {
    if x.is_nan() || y.is_nan() { f32::NAN } else { core::cmp::min_by(x, y, f32::total_cmp) }
}

pub(crate) fn max_f32(x: f32, y: f32) -> f32 {
    if x.is_nan() || y.is_nan() { f32::NAN } else { core::cmp::max_by(x, y, f32::total_cmp) }
}

pub(crate) fn or_difference(so_far: u32, a: u32, b: u32) -> u32 {
    so_far | (a ^ b)
}

pub(crate) fn opaque(value: u32) -> u32 {
    value
}

pub(crate) unsafe fn collective(op: Collective) -> u64 {
    serve(|machine, site| machine.collective(op, site))
}

pub(crate) fn scratch() -> u64 {
    serve(|machine, _| machine.scratch())
}

pub(crate) unsafe fn print_line(text: &[u8]) {
    // A sign of life, so that the simulator does not stop the thread while it holds the output's lock.
    cycles();
    std::println!("{}", std::string::String::from_utf8_lossy(&text[..text.len() - 1]));
}
