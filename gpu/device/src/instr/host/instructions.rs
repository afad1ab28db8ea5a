//! The twin of each function in `instr::ptx`, where its meaning and its contract are given.

use super::{Access, Change, SITE, serve};
use crate::instr::{
    Arithmetic, Collective, Number, Order, Register, Scope, Selects, Site, Sole, Space, Update,
    WarpOp,
};
use core::panic::Location;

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

pub(crate) fn unwinding() -> bool {
    std::thread::panicking()
}

#[inline]
#[track_caller]
fn access<M: Space, O: Selects<Order>, S: Scope>(address: u64, bytes: usize) -> Access {
    let (site, origin) = (SITE.get(), Location::caller());
    Access { region: M::VALUE, address, bytes, order: O::VALUE, reach: S::VALUE, site, origin }
}

#[track_caller]
pub(crate) unsafe fn load<M: Space, O: Selects<Order>, S: Scope>(
    address: u64,
    bytes: usize,
) -> [u64; 2] {
    let access = access::<M, O, S>(address, bytes);
    serve(|machine, _| machine.load(access))
}

#[track_caller]
pub(crate) unsafe fn store<M: Space, O: Selects<Order>, S: Scope>(
    address: u64,
    bytes: usize,
    bits: [u64; 2],
) {
    let access = access::<M, O, S>(address, bytes);
    serve(|machine, _| machine.store(access, bits));
}

#[track_caller]
pub(crate) unsafe fn update<M: Space, O: Selects<Order>, S: Scope>(
    address: u64,
    update: Update,
    number: Number,
    operand: u64,
) -> u64 {
    let access = access::<M, O, S>(address, number.bytes());
    serve(|machine, _| machine.update(access, Change { update, number, operand }, true))
}

#[track_caller]
pub(crate) unsafe fn combine<M: Space, O: Selects<Order>, S: Scope>(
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
pub(crate) fn fence<O: Selects<Order>, S: Scope>() {
    let origin = Location::caller();
    serve(|machine, _| machine.fence(O::VALUE, S::VALUE, origin));
}

pub(crate) fn declare_shared<T, const N: usize>() -> u64 {
    serve(|machine, _| machine.declare_shared(size_of::<T>(), N))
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

pub(crate) fn warp(op: WarpOp, mask: u32, value: u32) -> u32 {
    serve(|machine, site| machine.warp(op, mask, value, site))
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

pub(crate) fn rarely() {}

pub(crate) fn no_unrolling() {}

pub(crate) fn mark_repeatable(_: u32, _: u32) {}

pub(crate) fn mark_entry<const SIGNATURE: u32, const THREADS: u32, const BLOCKS: u32>() {}

pub(crate) fn sqrt_f32(x: f32) -> f32 {
    x.sqrt()
}

pub(crate) fn sqrt_f64(x: f64) -> f64 {
    x.sqrt()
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
