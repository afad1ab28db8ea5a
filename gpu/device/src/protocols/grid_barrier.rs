//! The [barrier](super::counter) on words of the user's. It has no launcher, so it uses neither the hidden parameter
//! nor shared memory. A block keeps nothing from one round to the next, as its add tells it the count. So a barrier that
//! is made anew for each wait is as fast as one that is kept.

use super::counter::Counters;
use crate::{
    abi::{DEFAULT_DEADLINE_NS, Wait, workspace::ROUND},
    instr::{self, Relaxed, Site, position},
    memory::{Atomic, Global},
    wait::{Backoff, Waiter, alarm},
};
use core::{ffi::CStr, mem::ManuallyDrop, panic::Location, time::Duration};

/// A barrier for any number of a grid's blocks, in any kernel, under any launcher.
///
/// Its state is [`WORDS`](Self::WORDS) words of global memory that were zeroed once. They then serve launch after launch,
/// with any number of blocks each time. Under gridsync's launcher, [`Grid::sync`](crate::Grid::sync) is the same
/// protocol, and needs no words.
///
/// A wait that outlasts its deadline prints its line and how many blocks had arrived, and traps, which costs the context.
/// On the simulator it is reported as a deadlock.
///
/// ```
/// use gridsync_device::{Global, Grid, GridBarrier, kernel};
///
/// /// The first `p` blocks each write a slot, and then copy that of the next.
/// #[kernel(threads = 1)]
/// pub unsafe fn rotate(grid: &mut Grid, words: Global<u32>, slots: Global<u32>, p: u32) {
///     let me = grid.block().rank();
///     if me < p {
///         // SAFETY: only this barrier uses the words, and a kernel that takes a `Grid` has all its blocks resident.
///         let mut barrier = unsafe { GridBarrier::new(words, p) };
///         slots.set(me as usize, me);
///         barrier.sync();
///         slots.set((p + me) as usize, slots.get(((me + 1) % p) as usize));
///     }
/// }
/// ```
#[derive(Debug)]
pub struct GridBarrier {
    address: u64,
    rank: u32,
    blocks: u32,
    backoff: Backoff,
    deadline_ns: u64,
    /// The block has arrived, and has not yet waited.
    is_open: bool,
    /// In thread 0: the count that the last arrival found.
    count: u32,
}

#[cfg_attr(gpu, inlined)]
impl GridBarrier {
    /// The 32-bit words that it needs: the counter, and one by which a failure is printed only once.
    pub const WORDS: usize = 2;

    /// The most blocks. No card holds this many at once.
    pub const MAX_BLOCKS: u32 = ROUND / 2;

    /// A barrier for `blocks` consecutive blocks: the first so many, or any other run. For other sets of blocks, add
    /// [`with_rank`](Self::with_rank). Every thread of those blocks calls it, and none waits.
    ///
    /// # Safety
    /// - The words were zeroed once, and since then only barriers have used them. After a launch that failed, zero them
    ///   again.
    /// - They serve one barrier at a time. Every wait at the last one has ended: in an earlier launch, before a barrier
    ///   of the blocks of both, or, if both have the same blocks, in the caller's.
    /// - Exactly `blocks` blocks use the barrier. All their threads make the same calls of it, as the
    ///   [kernel contract](crate#the-kernel-contract) asks.
    ///
    /// The blocks must also be resident at once, as in a cooperative launch, or the deadline passes.
    ///
    /// # Panics
    /// If there are too few words. If `blocks` is zero, or more than the grid has, it fails as at its deadline.
    #[track_caller]
    pub unsafe fn new(words: Global<u32>, blocks: u32) -> Self {
        assert!(words.len() >= Self::WORDS, "a `GridBarrier` needs `GridBarrier::WORDS` words");
        // SAFETY: the caller's contract.
        unsafe { Self::from_raw(words.atomic(0).address() as *mut u32, blocks) }
    }

    /// As [`new`](Self::new), for a kernel that is passed pointers.
    ///
    /// # Safety
    /// As there, and `words` points to [`WORDS`](Self::WORDS) aligned words of global memory.
    #[track_caller]
    pub unsafe fn from_raw(words: *mut u32, blocks: u32) -> Self {
        let site = Site::here("GridBarrier::new");
        let (_at, most) = (instr::attribute(site), position::blocks().min(Self::MAX_BLOCKS));
        if !(1..=most).contains(&blocks) {
            refuse(words as u64, site.location, WRONG_BLOCKS, blocks, most);
        }
        // The first blocks are spared a division.
        let block = position::block();
        let rank = if block < blocks { block } else { instr::opaque(block) % blocks };
        // SAFETY: the caller's contract.
        Self { rank, blocks, ..unsafe { Self::of_grid(words) } }
    }

    /// As [`from_raw`](Self::from_raw), for all the grid's blocks.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn of_grid(words: *mut u32) -> Self {
        Self {
            address: words as u64,
            rank: position::block(),
            blocks: position::blocks(),
            backoff: Backoff::Spin,
            deadline_ns: DEFAULT_DEADLINE_NS,
            is_open: false,
            count: 0,
        }
    }

    /// The same barrier, for blocks that need not be consecutive. The caller's has this `rank` among them.
    ///
    /// # Safety
    /// Every thread of the blocks calls it, before it first arrives. Each block has a different rank.
    #[track_caller]
    #[must_use]
    pub unsafe fn with_rank(self, rank: u32) -> Self {
        if rank >= self.blocks {
            let text =
                c"gridsync: %s:%u: there is no rank %u among the %u blocks of a `GridBarrier`\n";
            refuse(self.address, Location::caller(), text, rank, self.blocks);
        }
        Self { rank, ..self }
    }

    /// The same barrier, which does this between polls. It spins unless told.
    #[must_use]
    pub fn with_backoff(self, backoff: Backoff) -> Self {
        Self { backoff, ..self }
    }

    /// The same barrier, at which each wait may last this long. That is 10 seconds unless told, and `Duration::MAX`
    /// never passes.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline_ns: deadline.as_nanos().try_into().unwrap_or(u64::MAX), ..self }
    }

    /// Waits for every thread of the blocks, which all call it. **Orders memory:** whatever any of them did before it,
    /// all see after it.
    #[track_caller]
    pub fn sync(&mut self) {
        self.arrive_at(Site::here("barrier.sync")).wait();
    }

    /// The first half of [`sync`](Self::sync): publishes what the caller has done, and waits only for its own block. Work
    /// that needs nothing from other blocks can go between this and [`GridArrival::wait`]. Every thread of the blocks
    /// calls it.
    #[track_caller]
    pub fn arrive(&mut self) -> GridArrival<'_> {
        self.arrive_at(Site::here("barrier.arrive"))
    }

    /// As [`GridArrival::wait`], for an arrival that [`GridArrival::into_raw`] turned into `token`.
    ///
    /// # Safety
    /// The token is the caller's own, from its last arrival on these words, which it has not waited for. That barrier
    /// had the same blocks and ranks.
    #[track_caller]
    pub unsafe fn wait_raw(&mut self, token: u32) {
        self.count = token;
        self.wait(None, Site::here("barrier.wait"));
    }

    /// Whether the caller adds and polls for its block.
    fn speaks(&self) -> bool {
        // The last always holds. All are in one test so that ptxas reads both ranks before step 1, and not after the fence.
        (self.blocks > 1) & (position::thread() == 0) & (self.rank < self.blocks)
    }

    /// Steps 1 and 2.
    fn arrive_at(&mut self, site: Site) -> GridArrival<'_> {
        // A second arrival would count for a block that has not come. Where none is forgotten, the compiler drops this.
        if self.is_open {
            self.wait(None, site);
        }
        let _at = instr::attribute(site);
        self.is_open = true;
        let (thread, speaks, mut since) = (instr::opaque(position::thread()), self.speaks(), 0);
        instr::block_barrier();
        if speaks {
            self.count =
                Counters::at(self.address).signal_and_count(thread, self.rank, self.blocks);
            since = instr::cycles();
        }
        GridArrival { since, of: self, site }
    }

    /// Steps 3 and 4. The first poll is held back if the cycle count of the arrival is known.
    fn wait(&mut self, since: Option<u32>, site: Site) {
        let (_at, Self { address, rank, blocks, count, .. }) = (instr::attribute(site), &*self);
        if self.speaks() {
            // For `of_grid`. Here the test costs no time, and still comes before any block can pass.
            if *blocks > Self::MAX_BLOCKS {
                refuse(*address, site.location, WRONG_BLOCKS, *blocks, Self::MAX_BLOCKS);
            }
            let waiter = Waiter::without_host(*blocks, self.backoff, self.deadline_ns);
            if let Some(since) = since {
                instr::idle(since, waiter.launch.method.barrier_delay);
            }
            if !Counters::at(*address).poll_past(*rank, *count, &waiter, Wait::THREADS) {
                time_out(*address, site.location, *blocks, self.deadline_ns);
            }
        }
        instr::block_barrier();
        self.is_open = false;
    }
}

/// Proof of an arrival at a [`GridBarrier`] that has not been waited for. Dropping it waits. If it is forgotten, the
/// next arrival makes the wait.
#[derive(Debug)]
#[must_use = "dropping an arrival waits at once; keep it, and call `wait` after the work between"]
pub struct GridArrival<'barrier> {
    of: &'barrier mut GridBarrier,
    site: Site,
    /// The cycle count at the arrival.
    since: u32,
}

impl GridArrival<'_> {
    /// Waits until every block has arrived. Every thread calls it. **Orders memory:** whatever any of their threads did
    /// before it arrived, the caller sees from here on.
    #[cfg_attr(gpu, inline(always))]
    pub fn wait(self) {}

    /// Gives a number that stands for the arrival, to pass through code that cannot hold a borrow. It differs from
    /// thread to thread. [`GridBarrier::wait_raw`] takes it, on this barrier or on one that is made anew.
    #[cfg_attr(gpu, inline(always))]
    #[must_use]
    pub fn into_raw(self) -> u32 {
        ManuallyDrop::new(self).of.count
    }
}

impl Drop for GridArrival<'_> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.of.wait(Some(self.since), self.site);
        }
    }
}

/// The word of this `index`, below [`GridBarrier::WORDS`].
fn word(address: u64, index: u64) -> Atomic<u32> {
    // SAFETY: by the contract of `from_raw`, the words are there, and only barriers access them.
    unsafe { Atomic::at(address + 4 * index) }
}

const WRONG_BLOCKS: &CStr =
    c"gridsync: %s:%u: a `GridBarrier` cannot wait for %u blocks: in this grid it takes from 1 to %u\n";

// The arguments of these two are all scalars, so that a caller needs no stack frame.

#[cold]
#[inline(never)]
fn refuse(address: u64, at: &Location<'_>, text: &CStr, given: u32, limit: u32) -> ! {
    alarm::raise(word(address, 1), at, text, [given, limit, 0, 0])
}

#[cold]
#[inline(never)]
fn time_out(address: u64, at: &Location<'_>, blocks: u32, deadline_ns: u64) -> ! {
    // Relaxed: only for the message. Rank 0 alone weighs over half a round, and with it the round lacks one for each
    // block that is missing.
    let weight = word(address, 0).read::<Relaxed>() % ROUND;
    let arrived = if weight > ROUND / 2 { blocks.wrapping_sub(ROUND - weight) } else { weight };
    let text = c"gridsync: %s:%u: block %u waited %u ms at a `GridBarrier`, and %u of its %u blocks had arrived. \
                 They must all be resident at once, have different ranks, and make the same calls\n";
    let numbers = [position::block(), (deadline_ns / 1_000_000) as u32, arrived, blocks];
    alarm::raise(word(address, 1), at, text, numbers)
}
