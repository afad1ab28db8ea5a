//! The collectives on vectors, which the grid, a group of blocks and the crews all have.

use super::{collectives::GridPart, scope::Blocks};
use crate::{
    instr::{self, Number, Orders, Passing, SharedSpace, Site},
    memory::{Index, Slice},
    ops::{Bits, Numeric, Operator},
    protocols::{
        counted::{self, Fixed},
        gather::{Gathering, Sent},
        scatter,
        team::Team,
    },
};
use bytemuck::Pod;
use core::{mem::ManuallyDrop, ops::Range};

#[cfg_attr(gpu, inlined)]
impl<Who: GridPart> Blocks<Who> {
    /// The part of `0..len` that falls to the caller's block, when those of the scope
    /// divide it in order. It starts on an even index, and the last blocks' may be short or
    /// empty. Any thread calls it alone.
    pub fn block_range(&self, len: usize) -> Range<usize> {
        let (team, rank) = (self.0.team(), self.block_rank());
        if len < 1 << 31 {
            let Range { start, end } = team.range_of(rank, len as u32);
            return start as usize..end as usize;
        }
        let each = 2 * len.div_ceil(2 * team.blocks() as usize);
        let start = |rank: u32| (rank as usize).saturating_mul(each).min(len);
        start(rank)..start(rank + 1)
    }

    /// Fills every block's `vector` with one that they make together. Each block supplies its
    /// [`block_range`](Self::block_range): one of its threads calls `value` with each index.
    /// Those calls all come before `vector` is written, so they may read it. No barrier comes before them.
    ///
    /// Every thread of the scope calls it, with one length.
    /// `T` has 2, 4 or 8 bytes. **Orders memory within each block only.**
    ///
    /// # Panics
    /// As [`begin_gather`](Self::begin_gather) does.
    #[track_caller]
    pub fn all_gather<T: Pod>(
        &mut self,
        vector: Slice<T, SharedSpace>,
        value: impl FnMut(usize) -> T,
    ) {
        const { check_element::<T>() };
        let team = self.0.team_mut();
        let (site, len) = (Site::here(const { Who::NAMES.all_gather }), vector.len());
        team.declare::<T, ()>("all_gather", len, site);
        // Shared memory is far shorter than 2³¹ elements.
        let part = |rank| team.range_of(rank, len as u32);
        let is_short = len as u32 <= team.blocks() * (team.party().threads() & !1);
        let (mine, some_are_silent) =
            ((part(team.rank()), is_short), part(team.blocks() - 1).is_empty());
        let round = begin(team, len, Sent::InRanges { acked: some_are_silent }, site);
        round.send_range(team, mine, noting_sends(value, site));
        round.speak(team);
        Gather { team, round }.fill((None, || ()), 0, vector, site);
    }

    /// The general all-gather, in two halves: any thread sends any of `len` elements through the
    /// result, and each block then receives any part of them, or none. Work that needs nothing
    /// from other blocks can go between.
    ///
    /// Every thread of the scope calls it, with one length.
    /// `T` has 2, 4 or 8 bytes. It waits for no other block, and orders no memory.
    ///
    /// # Panics
    /// If the vector is too long for the workspace, with both numbers. A grid has room for at
    /// least 1 MiB, and a group for its blocks' share of the grid's.
    #[track_caller]
    pub fn begin_gather<T: Pod>(&mut self, len: usize) -> Gather<'_, T> {
        const { check_element::<T>() };
        let team = self.0.team_mut();
        let site = Site::here(const { Who::NAMES.begin_gather });
        team.declare::<T, ()>("begin_gather", len, site);
        let round = begin(team, len, Sent::Scattered, site);
        round.speak(team);
        Gather { team, round }
    }

    /// Copies the `vector` of the block of rank `from` to that of every other.
    /// Every thread of the scope calls it, with one length and rank.
    /// `T` has 2, 4 or 8 bytes. **Orders memory within each block only**, before and after.
    ///
    /// # Panics
    /// If there is no such block, and as [`begin_gather`](Self::begin_gather) does.
    #[track_caller]
    pub fn broadcast_vector<T: Pod>(&mut self, vector: Slice<T, SharedSpace>, from: u32) {
        const { check_element::<T>() };
        let team = self.0.team_mut();
        let (site, len) = (Site::here(const { Who::NAMES.broadcast_vector }), vector.len());
        let _at = instr::attribute(site);
        assert!(from < team.blocks(), "there is no block of this rank");
        team.declare::<T, ()>("broadcast_vector", len | (from as usize) << 32, site);
        team.party().barrier();
        let round = begin(team, len, Sent::InRanges { acked: true }, site);
        round.speak(team);
        let sends = team.rank() == from;
        round.send_range(
            team,
            (0..if sends { len as u32 } else { 0 }, false),
            noting_sends(|index| vector.get(index), site),
        );
        Gather { team, round }.fill(
            (None, || ()),
            0,
            vector.part(0, if sends { 0 } else { len }),
            site,
        );
    }

    /// Combines every block's `vector`, element by element, and leaves the result in each. Halves
    /// are combined as `f32`. The bits are the same in every block, and on every run of one launch
    /// shape. Any length works.
    ///
    /// Every thread of the scope calls it, with one length.
    /// **Orders memory within each block only**, before and after.
    #[track_caller]
    pub fn all_reduce_vector<T: Numeric, O: Operator<T::Wide>>(
        &mut self,
        vector: Slice<T, SharedSpace>,
        operator: O,
    ) {
        let team = self.0.team_mut();
        let site = Site::here(const { Who::NAMES.all_reduce_vector });
        team.declare::<T, O>("all_reduce_vector", vector.len(), site);
        reduce(team, vector, operator, false, site);
    }

    /// As [`all_reduce_vector`](Self::all_reduce_vector) with [`Sum`](crate::Sum), for floats of at most `bound` in size.
    /// Up to about 1,000 elements it is faster, as it takes one trip. Every thread gives the same bound.
    ///
    /// Each block's term is rounded to a multiple of the *resolution*, which is 2⁻³⁷ of the first power of two that is not
    /// below `bound`. Those are added exactly, and the sum is rounded to `T`. Integers are exact, and `bound` is not used.
    ///
    /// # Panics
    /// If a term is past the bound or is not finite, or the bound is not from 10⁻³⁰⁰ to 10³⁰⁰.
    #[track_caller]
    pub fn sum_vector_within<T: Numeric>(&mut self, vector: Slice<T, SharedSpace>, bound: T::Wide) {
        let (team, site) = (self.0.team_mut(), Site::here(const { Who::NAMES.sum_vector_within }));
        team.declare::<T, ()>("sum_vector_within", vector.len(), site);
        declare_bound::<T>(team, bound, site);
        note_receive(team, (0, 0..0), vector, site);
        let _call = instr::promise(Orders::EachBlock);
        counted::sum(team, vector, Fixed::within(bound), site);
    }

    /// As [`all_reduce_vector`](Self::all_reduce_vector), in about half the time, but each block
    /// gets only the part of the result whose range this returns. The rest of its `vector` is then
    /// unspecified. The ranges follow the blocks' order, cover the vector, and start on even
    /// indices if `T` has 2 bytes. Some may be empty.
    #[track_caller]
    #[must_use]
    pub fn reduce_scatter<T: Numeric, O: Operator<T::Wide>>(
        &mut self,
        vector: Slice<T, SharedSpace>,
        operator: O,
    ) -> Range<usize> {
        let team = self.0.team_mut();
        let site = Site::here(const { Who::NAMES.reduce_scatter });
        team.declare::<T, O>("reduce_scatter", vector.len(), site);
        let owned = reduce(team, vector, operator, true, site);
        let owned = owned.unwrap_or(self.block_range(vector.len()));
        instr::pass(site, || Passing::Keeps {
            vector: bytes(vector),
            part: bytes(vector.part(owned.start, owned.len())),
        });
        owned
    }
}

/// A sum of integers takes one trip, and gives every block the whole. Anything else is as [`scatter::reduce`] has it.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn reduce<T: Numeric, O: Operator<T::Wide>>(
    team: &mut Team,
    vector: Slice<T, SharedSpace>,
    operator: O,
    scatters: bool,
    site: Site,
) -> Option<Range<usize>> {
    note_receive(team, (0, 0..0), vector, site);
    let _call = instr::promise(Orders::EachBlock);
    if const { matches!(O::ADDS, None | Some(Number::F32 | Number::F64)) } {
        return scatter::reduce(team, vector, operator, scatters, site);
    }
    counted::sum(team, vector, Fixed::EXACT, site);
    None
}

/// Begins an all-gather, which orders no memory until it receives.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn begin<T: Pod>(team: &mut Team, len: usize, sent: Sent, site: Site) -> Gathering<T> {
    let _call = instr::order_nothing();
    Gathering::begin(team, len, sent, site)
}

/// The same `value`, which tells the simulator of each index as one that is sent.
#[cfg_attr(gpu, inline(always))]
fn noting_sends<T>(mut value: impl FnMut(usize) -> T, site: Site) -> impl FnMut(usize) -> T {
    #[cfg_attr(gpu, inline(always))]
    move |index| {
        instr::pass(site, || Passing::Sends(index));
        value(index)
    }
}

#[cfg_attr(gpu, inline(always))]
fn note_receive<T: Pod>(
    team: &Team,
    (len, wanted): (usize, Range<usize>),
    into: Slice<T, SharedSpace>,
    site: Site,
) {
    instr::pass(site, || Passing::Receives {
        len,
        wanted,
        into: bytes(into),
        of: team.blocks() * team.party().threads(),
    });
}

pub(super) fn bytes<T: Pod>(slice: Slice<T, SharedSpace>) -> Range<u64> {
    slice.0.address..slice.0.address_of(slice.len())
}

/// Has the simulator compare the bounds of a sum of floats. Terms in different units would add up to nonsense.
#[cfg_attr(gpu, inline(always))]
pub(super) fn declare_bound<T: Numeric>(team: &Team, bound: T::Wide, site: Site) {
    if matches!(T::Wide::NUMBER, Number::F32 | Number::F64) {
        team.declare::<(), ()>("bound", bound.into_word() as usize, site);
    }
}

const fn check_element<T>() {
    assert!(
        matches!(size_of::<T>(), 2 | 4 | 8),
        "the elements of a gathered vector have 2, 4 or 8 bytes"
    );
}

/// An all-gather between its two halves, from [`Grid::begin_gather`](crate::Grid::begin_gather).
///
/// Each element is sent once, by any thread of any block. One that is never sent is a timeout for the blocks that want it
/// or its neighbour, or in a long vector an arbitrary value. Every thread of a block then receives together, or drops
/// this together, which receives nothing and orders no memory. Either waits until every block has begun the all-gather.
/// The simulator reports a break of any of these rules.
///
/// ```
/// use gridsync_device::{Grid, Input, Shared, kernel};
///
/// /// Multiplies `x` by a matrix of 64 × 64, again and again, with a warp to a row.
/// #[kernel]
/// pub unsafe fn powers(grid: &mut Grid, matrix: Input<f32>, x: Shared<f32, 64>, times: u32) {
///     let (block, rows) = (grid.block(), grid.warp_indices(64));
///     block.indices(64).for_each(|i| x.set(i, 1.0));
///     block.sync();
///     for _ in 0..times {
///         let mut gather = grid.begin_gather(64);
///         for row in rows.clone() {
///             let product = block.warp().dot(matrix.row(row, 64), x);
///             if block.warp().lane() == 0 {
///                 gather.send(row, product);
///             }
///         }
///         gather.receive(0, *x);
///     }
/// }
/// ```
#[derive(Debug)]
#[must_use = "dropping it receives nothing; keep it, send, and call `receive`"]
pub struct Gather<'team, T: Pod> {
    team: &'team mut Team,
    round: Gathering<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Gather<'_, T> {
    /// Sends element `index`. Any thread calls it alone. Elements of 2 bytes travel in pairs, so they take
    /// [`send_range`](Self::send_range), or a vector of `[T; 2]`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn send(&mut self, index: impl Index, value: T) {
        const {
            assert!(
                size_of::<T>() != 2,
                "elements of 2 bytes travel in pairs: use `send_range`, or gather `[T; 2]`"
            )
        };
        let index = index.to_usize();
        assert!(index < self.round.len as usize, "index out of bounds");
        instr::pass(Site::here("gather.send"), || Passing::Sends(index));
        self.round.send(self.team, index as u32, [value]);
    }

    /// Sends the elements of `range`: one of the block's threads calls `value` with each index. Every thread of
    /// the block calls it, and none waits.
    ///
    /// # Panics
    /// If it is out of bounds, or would part a pair of 2-byte elements. A pair starts on an even index.
    #[track_caller]
    pub fn send_range(&mut self, range: Range<usize>, value: impl FnMut(usize) -> T) {
        let len = self.round.len as usize;
        assert!(range.end <= len, "index out of bounds");
        let whole_pairs = range.start % 2 == 0 && (range.end % 2 == 0 || range.end == len);
        assert!(
            size_of::<T>() != 2 || whole_pairs || range.is_empty(),
            "a range of 2-byte elements starts and ends on even indices"
        );
        self.round.send_range(
            self.team,
            (range.start.min(range.end) as u32..range.end as u32, false),
            noting_sends(value, Site::here("gather.send_range")),
        );
    }

    /// Waits for the elements from `start`, and fills `into` with them. Every thread of the block calls it,
    /// with the same arguments. **Orders memory within the block only**, before and after it writes.
    ///
    /// # Panics
    /// If they are out of bounds.
    #[track_caller]
    pub fn receive(self, start: usize, into: Slice<T, SharedSpace>) {
        self.fill((None, || ()), start, into, Site::here("gather.receive"));
    }

    /// As [`receive`](Self::receive), but each thread runs `work` while the elements travel, and gets its result.
    /// `work` begins when the whole block has sent. It must not touch `into`, which other threads may be filling.
    #[track_caller]
    pub fn receive_while<R>(
        self,
        start: usize,
        into: Slice<T, SharedSpace>,
        work: impl FnOnce() -> R,
    ) -> R {
        self.fill((None, work), start, into, Site::here("gather.receive_while"))
    }

    /// As [`receive_while`](Self::receive_while), but the block first looks for the elements `cycles` after it has sent,
    /// at most 65,536, or when `work` ends.
    #[track_caller]
    pub fn receive_after<R>(
        self,
        start: usize,
        into: Slice<T, SharedSpace>,
        cycles: u32,
        work: impl FnOnce() -> R,
    ) -> R {
        self.fill((Some(cycles), work), start, into, Site::here("gather.receive_after"))
    }

    /// As [`receive`](Self::receive), into registers: one of the block's threads calls `visit` with each index
    /// of `range` and its element.
    #[track_caller]
    pub fn receive_with(self, range: Range<usize>, mut visit: impl FnMut(usize, T)) {
        self.finish(
            (None, || ()),
            range,
            (Slice::at(0, 0), Site::here("gather.receive_with")),
            #[cfg_attr(gpu, inline(always))]
            |index, value| {
                let _own = instr::promise(Orders::AsWritten);
                visit(index, value);
            },
        );
    }

    #[track_caller]
    fn fill<R>(
        self,
        first: (Option<u32>, impl FnOnce() -> R),
        start: usize,
        into: Slice<T, SharedSpace>,
        call: Site,
    ) -> R {
        let site = self.round.site;
        self.finish(first, start..start.saturating_add(into.len()), (into, call), |index, value| {
            let _at = instr::attribute(site);
            // SAFETY: the index is in the range.
            unsafe { into.set_unchecked(index - start, value) };
        })
    }

    #[track_caller]
    fn finish<R>(
        self,
        (hold, work): (Option<u32>, impl FnOnce() -> R),
        range: Range<usize>,
        (into, call): (Slice<T, SharedSpace>, Site),
        visit: impl FnMut(usize, T),
    ) -> R {
        assert!(range.end <= self.round.len as usize, "index out of bounds");
        note_receive(self.team, (self.round.len as usize, range.clone()), into, call);
        let _call = instr::promise(Orders::EachBlock);
        let (this, range) =
            (&mut *ManuallyDrop::new(self), range.start.min(range.end) as u32..range.end as u32);
        this.round.receive(
            this.team,
            (
                hold,
                #[cfg_attr(gpu, inline(always))]
                || {
                    let _own = instr::promise(Orders::AsWritten);
                    instr::pass(call, || Passing::Avoids(bytes(into)));
                    let result = work();
                    instr::pass(call, || Passing::Avoids(0..0));
                    result
                },
            ),
            range,
            visit,
        )
    }
}

impl<T: Pod> Drop for Gather<'_, T> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let site = Site { what: "drop(gather)", ..self.round.site };
            note_receive::<T>(self.team, (self.round.len as usize, 0..0), Slice::at(0, 0), site);
            let _call = instr::order_nothing();
            self.round.receive(self.team, (None, || ()), 0..0, |_, _| {});
        }
    }
}
