//! The warp: up to 32 threads of consecutive rank, which exchange values without memory.

use super::{
    members::{Calls, Members, calls},
    scope::{Lasting, Threads},
};
use crate::{
    instr::{self, Among, Site},
    memory::Source,
    ops::{Numeric, Operator, Scan, Sum, math::Float, words},
    protocols::{dot, lanes::Lanes},
};
use bytemuck::Pod;

/// The caller's warp, from [`Block::warp`](crate::Block::warp). The last warp of a block is partial
/// when the block's size is no multiple of 32; every method allows for that.
pub type Warp = Threads<OfWarp>;

/// The threads of a [`Warp`].
#[derive(Clone, Copy, Debug)]
pub struct OfWarp(pub(crate) Lanes);

impl Lasting for OfWarp {}

#[cfg_attr(gpu, inlined)]
impl Warp {
    /// The caller's rank in the warp.
    pub fn lane(self) -> u32 {
        self.0.0.lane()
    }

    /// The number of lanes: 32, except in a partial warp.
    pub fn size(self) -> u32 {
        self.0.0.size()
    }

    /// The warp's rank in its block.
    pub fn rank(self) -> u32 {
        self.0.0.rank()
    }

    /// The `value` of lane `from`, which each lane chooses for itself. Every lane calls it. Orders
    /// no memory. A lane that does not exist gives arbitrary bits, and an error in the simulator.
    #[track_caller]
    pub fn shuffle<T: Pod>(self, value: T, from: u32) -> T {
        const { words::check::<T>() };
        let _at = instr::attribute(Site::here("warp.shuffle"));
        instr::begin_collective::<T, ()>(Among::Warp, "shuffle", 0);
        self.0.0.shuffle(value, from)
    }

    /// As [`shuffle`](Self::shuffle), from the lane `lane() ^ bits`.
    #[track_caller]
    pub fn shuffle_xor<T: Pod>(self, value: T, bits: u32) -> T {
        const { words::check::<T>() };
        self.shuffle(value, self.lane() ^ bits)
    }

    /// As [`shuffle`](Self::shuffle), from the lane `distance` below. If there is none, the caller keeps its value.
    #[track_caller]
    pub fn shuffle_up<T: Pod>(self, value: T, distance: u32) -> T {
        const { words::check::<T>() };
        self.shuffle(value, self.lane().checked_sub(distance).unwrap_or(self.lane()))
    }

    /// As [`shuffle`](Self::shuffle), from the lane `distance` above. If there is none, the caller keeps its value.
    #[track_caller]
    pub fn shuffle_down<T: Pod>(self, value: T, distance: u32) -> T {
        const { words::check::<T>() };
        self.shuffle(
            value,
            self.lane() + if distance < self.size() - self.lane() { distance } else { 0 },
        )
    }

    /// A bit for each lane whose `vote` is true. Every lane calls it. Orders no memory.
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        let _at = instr::attribute(Site::here("warp.ballot"));
        self.0.0.ballot(vote)
    }

    /// A bit for each lane whose `value` has the same bits as the caller's, its own too. Every lane calls it.
    /// Orders no memory.
    #[track_caller]
    pub fn match_any<T: Pod>(self, value: T) -> u32 {
        const { words::check::<T>() };
        let _at = instr::attribute(Site::here("warp.match_any"));
        instr::begin_collective::<T, ()>(Among::Warp, "match_any", 0);
        let mut alike = u32::MAX;
        instr::each_below!(index in words::count::<T>() => {
            alike &= self.0.0.masked(|mask| instr::match_any(mask, words::word(value, index)));
        });
        alike
    }

    /// The sum of the products of the elements of `a` and `b`, by fused multiply-adds in `f32` (for halves too)
    /// or `f64`. Every lane calls it with the same two, and gets the result. Orders no memory.
    ///
    /// # Panics
    /// If they differ in length.
    #[track_caller]
    pub fn dot<F: Float, A, B>(self, a: A, b: B) -> F
    where
        A: Source<Element: Numeric<Wide = F>>,
        B: Source<Element: Numeric<Wide = F>>,
    {
        let _at = instr::attribute(Site::here("warp.dot"));
        let (a, b) = (a.slice(), b.slice());
        instr::begin_collective::<F, ()>(Among::Warp, "dot", a.len());
        assert!(a.len() == b.len(), "the two sides of a dot product differ in length");
        self.0.0.all_reduce(dot::of_lane(a, b, self.lane(), self.size()), Sum)
    }
}

#[cfg_attr(gpu, inlined)]
impl Members for OfWarp {
    const CALLS: Calls = calls!("warp");

    fn thread_rank(&self) -> u32 {
        self.0.lane()
    }

    fn threads(&self) -> u32 {
        self.0.size()
    }

    fn begin<T, O>(&self, kind: &'static str, len: usize, _: Site) {
        instr::begin_collective::<T, O>(Among::Warp, kind, len);
    }

    fn barrier(&mut self, _: Site) {
        self.0.sync();
    }

    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> T {
        if ORDERED {
            self.0.sync();
        }
        self.0.all_reduce(value, operator)
    }

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> Scan<T> {
        let scan = self.0.running_totals(value, operator);
        scan.within(None, scan.total, operator)
    }

    fn announce<T: Pod>(&mut self, value: T, from: u32, _: Site) -> T {
        self.0.shuffle(value, from)
    }
}
