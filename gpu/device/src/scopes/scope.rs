//! The trait that every scope has, and the two types of handle, which have its calls with no import.

use super::members::Members;
use crate::{
    instr,
    memory::{Index, Indices, Source, source::Share},
    ops::{Operator, Scan, words},
};
use bytemuck::Pod;
use core::borrow::BorrowMut;

/// Threads that work together: a group of lanes, a warp, a warp group, a block, a cluster, a group of blocks, the
/// crews, or the grid. This is the bound for a function that serves any of them.
///
/// ```
/// use gridsync_device::{Grid, Input, Output, Scope, Sum, kernel};
///
/// fn norm(scope: &mut impl Scope, x: Input<f32>) -> f32 {
///     let mine: f32 = scope.share(x).map(|value| value * value).sum();
///     gridsync_device::math::sqrt(scope.all_reduce(mine, Sum))
/// }
///
/// #[kernel]
/// pub unsafe fn ratio(grid: &mut Grid, long: Input<f32>, short: Input<f32>, out: Output<f32>) {
///     let ratio = norm(grid, long) / norm(&mut grid.block().warp(), short);
///     out.fill(|_| ratio);
/// }
/// ```
///
/// **Only [`sync`](Self::sync) and [`all_reduce_and_sync`](Self::all_reduce_and_sync) order memory.** The simulator
/// holds a call through this trait to that on every scope. So a function that passes on a block does not race on the
/// grid.
pub trait Scope: Handle {
    /// The caller's rank among the scope's threads.
    #[cfg_attr(gpu, inline(always))]
    fn thread_rank(&self) -> usize {
        self.members().thread_rank() as usize
    }

    /// The number of threads in the scope.
    #[cfg_attr(gpu, inline(always))]
    fn threads(&self) -> usize {
        self.members().threads() as usize
    }

    /// The caller's share of `0..len`, when the scope's threads divide it among them. Any thread calls it alone.
    #[cfg_attr(gpu, inline(always))]
    fn indices(&self, len: impl Index) -> Indices {
        Indices::new(self.members().thread_rank(), self.members().threads(), len.to_usize())
    }

    /// The caller's share of the elements of `source`, when the scope's threads divide them in runs of up to 16 bytes.
    /// Any thread calls it alone. `sum`, `fold` and `for_each` load a run at once, with four in flight; a `for` loop
    /// loads one element at a time.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn share<S: Source>(&self, source: S) -> Share<S::Element, S::Memory, true> {
        Share::new(source.slice(), self.members().thread_rank(), self.members().threads())
    }

    /// Waits for every thread of the scope, which all call it. **Orders memory:** whatever any of them did before it,
    /// all see after it.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn sync(&mut self) {
        self.lend().borrow_mut().sync();
    }

    /// Combines the `value` of every thread of the scope, which all call it, and gives each the result, with the same
    /// bits on every run of one launch shape. Across blocks it is faster than a barrier.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn all_reduce<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let _call = instr::order_nothing();
        self.lend().borrow_mut().all_reduce::<T, O, false>(value, operator)
    }

    /// [`all_reduce`](Self::all_reduce) and [`sync`](Self::sync) in one round. Every thread of the scope calls it.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn all_reduce_and_sync<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        self.lend().borrow_mut().all_reduce::<T, O, true>(value, operator)
    }

    /// The running totals of the `value` of every thread of the scope, in the order of their ranks. They all call it.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn scan<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> Scan<T> {
        const { words::check::<T>() };
        let _call = instr::order_nothing();
        self.lend().borrow_mut().scan(value, operator)
    }

    /// The `value` of the thread of rank `from`. Every thread of the scope calls it, with the same `from`.
    ///
    /// # Panics
    /// If the scope has no such thread.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn broadcast<T: Pod>(&mut self, value: T, from: impl Index) -> T {
        const { words::check::<T>() };
        let _call = instr::order_nothing();
        self.lend().borrow_mut().broadcast(value, from.to_usize())
    }
}

/// How a [`Scope`] reaches its members.
pub(crate) trait Handle {
    type Who: Members;

    fn members(&self) -> &Self::Who;

    /// The members for a collective: a copy will do if they keep no state.
    fn lend(&mut self) -> impl BorrowMut<Self::Who>;
}

/// A scope within one block: a [`Block`](crate::Block), a [`WarpGroup`](crate::WarpGroup), a [`Warp`](crate::Warp) or a
/// [`LaneGroup`](crate::scope::LaneGroup). It keeps no state, so its calls need no `mut`.
///
/// Called directly, and not through [`Scope`], every collective of a block or a warp group orders its memory.
#[derive(Debug)]
pub struct Threads<Who>(pub(crate) Who);

/// A scope of several blocks: the [`Grid`](crate::Grid), a [`BlockGroup`](crate::BlockGroup), the
/// [`Crews`](crate::Crews) or a [`Cluster`](crate::Cluster). It counts its rounds, so its collectives take `&mut self`.
///
/// Called directly, and not through [`Scope`], every collective orders memory within each block, and a cluster's within
/// the cluster.
#[derive(Debug)]
pub struct Blocks<Who>(pub(crate) Who);

/// Members whose handle is good anywhere in the kernel, and so is `Copy`.
pub(crate) trait Lasting: Copy {}

impl<Who: Lasting> Copy for Threads<Who> {}

impl<Who: Lasting> Clone for Threads<Who> {
    #[cfg_attr(gpu, inline(always))]
    fn clone(&self) -> Self {
        *self
    }
}

impl<Who: Members + Copy> Scope for Threads<Who> {}

#[cfg_attr(gpu, inlined)]
impl<Who: Members + Copy> Handle for Threads<Who> {
    type Who = Who;

    fn members(&self) -> &Who {
        &self.0
    }

    fn lend(&mut self) -> impl BorrowMut<Who> {
        self.0
    }
}

/// A warp group is only ever lent: pass `&mut &*group`.
impl<Who: Members + Copy> Scope for &Threads<Who> {}

#[cfg_attr(gpu, inlined)]
impl<Who: Members + Copy> Handle for &Threads<Who> {
    type Who = Who;

    fn members(&self) -> &Who {
        &self.0
    }

    fn lend(&mut self) -> impl BorrowMut<Who> {
        self.0
    }
}

impl<Who: Members> Scope for Blocks<Who> {}

#[cfg_attr(gpu, inlined)]
impl<Who: Members> Handle for Blocks<Who> {
    type Who = Who;

    fn members(&self) -> &Who {
        &self.0
    }

    fn lend(&mut self) -> impl BorrowMut<Who> {
        &mut self.0
    }
}

#[cfg_attr(gpu, inlined)]
impl<Who: Members + Copy> Threads<Who> {
    /// The caller's rank among the scope's threads.
    pub fn thread_rank(&self) -> u32 {
        self.0.thread_rank()
    }

    /// The number of threads in the scope.
    pub fn threads(&self) -> u32 {
        self.0.threads()
    }

    /// [`Scope::indices`].
    pub fn indices(&self, len: impl Index) -> Indices {
        Scope::indices(self, len)
    }

    /// [`Scope::share`].
    #[track_caller]
    pub fn share<S: Source>(&self, source: S) -> Share<S::Element, S::Memory, true> {
        Scope::share(self, source)
    }

    /// [`Scope::sync`].
    #[track_caller]
    pub fn sync(&self) {
        Who::clone(&self.0).sync();
    }

    /// [`Scope::all_reduce`].
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        Who::clone(&self.0).all_reduce::<T, O, false>(value, operator)
    }

    /// [`Scope::all_reduce_and_sync`].
    #[track_caller]
    pub fn all_reduce_and_sync<T: Pod, O: Operator<T>>(&self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        Who::clone(&self.0).all_reduce::<T, O, true>(value, operator)
    }

    /// [`Scope::scan`].
    #[track_caller]
    pub fn scan<T: Pod, O: Operator<T>>(&self, value: T, operator: O) -> Scan<T> {
        const { words::check::<T>() };
        Who::clone(&self.0).scan(value, operator)
    }

    /// [`Scope::broadcast`].
    #[track_caller]
    pub fn broadcast<T: Pod>(&self, value: T, from: impl Index) -> T {
        const { words::check::<T>() };
        Who::clone(&self.0).broadcast(value, from.to_usize())
    }
}

#[cfg_attr(gpu, inlined)]
impl<Who: Members> Blocks<Who> {
    /// The caller's rank among the scope's threads.
    pub fn thread_rank(&self) -> usize {
        self.0.thread_rank() as usize
    }

    /// The number of threads in the scope.
    pub fn threads(&self) -> usize {
        self.0.threads() as usize
    }

    /// [`Scope::indices`].
    pub fn indices(&self, len: impl Index) -> Indices {
        Scope::indices(self, len)
    }

    /// [`Scope::share`].
    #[track_caller]
    pub fn share<S: Source>(&self, source: S) -> Share<S::Element, S::Memory, true> {
        Scope::share(self, source)
    }

    /// [`Scope::sync`].
    #[track_caller]
    pub fn sync(&mut self) {
        self.0.sync();
    }

    /// [`Scope::all_reduce`].
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        self.0.all_reduce::<T, O, false>(value, operator)
    }

    /// [`Scope::all_reduce_and_sync`].
    #[track_caller]
    pub fn all_reduce_and_sync<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        self.0.all_reduce::<T, O, true>(value, operator)
    }

    /// [`Scope::scan`].
    #[track_caller]
    pub fn scan<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> Scan<T> {
        const { words::check::<T>() };
        self.0.scan(value, operator)
    }

    /// [`Scope::broadcast`].
    #[track_caller]
    pub fn broadcast<T: Pod>(&mut self, value: T, from: impl Index) -> T {
        const { words::check::<T>() };
        self.0.broadcast(value, from.to_usize())
    }
}
