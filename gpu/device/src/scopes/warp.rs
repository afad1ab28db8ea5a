//! The warp: up to 32 threads of consecutive rank, which exchange values without memory.

use crate::{
    instr::{self, Among, Site},
    memory::{Indices, Source, source::Share},
    ops::{Numeric, Reducer, Scan, Sum, math::Float, words},
    protocols::{dot, lanes::Lanes},
};
use bytemuck::Pod;

/// The caller's warp, from [`Block::warp`](crate::Block::warp). The last warp of a block is partial
/// when the block's size is no multiple of 32; every method allows for that.
#[derive(Clone, Copy, Debug)]
pub struct Warp(pub(crate) Lanes);

impl Warp {
    /// The caller's rank in the warp.
    #[cfg_attr(gpu, inline(always))]
    pub fn lane(self) -> u32 {
        self.0.lane()
    }

    /// The number of lanes: 32, except in a partial warp.
    #[cfg_attr(gpu, inline(always))]
    pub fn size(self) -> u32 {
        self.0.size()
    }

    /// The warp's rank in its block.
    #[cfg_attr(gpu, inline(always))]
    pub fn rank(self) -> u32 {
        self.0.rank()
    }

    /// The caller's share of `0..len`, when the lanes divide it among them.
    #[cfg_attr(gpu, inline(always))]
    pub fn indices(self, len: usize) -> Indices {
        Indices::new(self.lane(), self.size(), len)
    }

    /// The caller's share of the elements of `source`, when the lanes divide them in runs of up to 16 bytes. Any
    /// thread calls it alone. `sum`, `fold` and `for_each` load a run at once, with four in flight; a `for` loop
    /// loads one element at a time.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn share<S: Source>(self, source: S) -> impl Iterator<Item = S::Element> + use<S> {
        Share::<_, true>::new(source, self.lane(), self.size())
    }

    /// Waits for the other lanes. Every lane calls it. Orders their memory accesses.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn sync(self) {
        let _at = instr::attribute(Site::here("warp.sync"));
        self.0.sync();
    }

    /// The `value` of lane `from`, which each lane chooses for itself. Every lane calls it. Orders
    /// no memory. A lane that does not exist gives arbitrary bits, and an error in the simulator.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, value: T, from: u32) -> T {
        const { words::check::<T>() };
        let _at = instr::attribute(Site::here("warp.shuffle"));
        instr::begin_collective::<T, ()>(Among::Warp, "shuffle", 0);
        self.0.shuffle(value, from)
    }

    /// A bit for each lane whose `vote` is true. Every lane calls it. Orders no memory.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        let _at = instr::attribute(Site::here("warp.ballot"));
        self.0.ballot(vote)
    }

    /// A bit for each lane whose `value` has the same bits as the caller's, its own too. Every lane calls it.
    /// Orders no memory.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn match_any<T: Pod>(self, value: T) -> u32 {
        const { words::check::<T>() };
        let _at = instr::attribute(Site::here("warp.match_any"));
        instr::begin_collective::<T, ()>(Among::Warp, "match_any", 0);
        let mut alike = u32::MAX;
        instr::each_below!(index in words::count::<T>() => {
            alike &= self.0.masked(|mask| instr::match_any(mask, words::word(value, index)));
        });
        alike
    }

    /// Combines the `value` of every lane, and gives each the result. Every lane calls it. Orders
    /// no memory.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Reducer<T>>(self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let _at = instr::attribute(Site::here("warp.all_reduce"));
        instr::begin_collective::<T, O>(Among::Warp, "all_reduce", 0);
        O::from_wide(self.0.all_reduce(value, operator))
    }

    /// The running totals of every lane's `value`. Every lane calls it. Orders no memory.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn scan<T: Pod, O: Reducer<T>>(self, value: T, operator: O) -> Scan<T> {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let _at = instr::attribute(Site::here("warp.scan"));
        instr::begin_collective::<T, O>(Among::Warp, "scan", 0);
        let scan = self.0.running_totals(value, operator);
        scan.within(None, scan.total, operator).map(O::from_wide)
    }

    /// The sum of the products of the elements of `a` and `b`, by fused multiply-adds in `f32` (for halves too)
    /// or `f64`. Every lane calls it with the same two, and gets the result. Orders no memory.
    ///
    /// # Panics
    /// If they differ in length.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn dot<F: Float, A, B>(self, a: A, b: B) -> F
    where
        A: Source<Element: Numeric<Wide = F>>,
        B: Source<Element: Numeric<Wide = F>>,
    {
        let _at = instr::attribute(Site::here("warp.dot"));
        instr::begin_collective::<F, ()>(Among::Warp, "dot", a.extent().1);
        assert!(a.extent().1 == b.extent().1, "the two sides of a dot product differ in length");
        self.0.all_reduce(dot::of_lane(a, b, self.lane(), self.size()), Sum)
    }
}
