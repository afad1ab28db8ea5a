//! The all-gather: any thread sends any element of a vector, and any block takes any part of it.
//!
//! A short vector goes through the [tagged buffer](super::wire):
//! 1. Each block sends its ack, unless all will send data and all will take the whole.
//! 2. Threads send their elements.
//! 3. After a short delay and a block barrier, which ends the block's use of the place where the vector will
//!    go, each block polls the acks and the elements that it wants. A block barrier follows.
//!
//! A long one goes through the plain buffer, with the team's barrier in place of the acks and the polls.

use super::{
    team::{Open, Team},
    wire::{Wire, len_of, set_element, words_of},
};
use crate::{
    abi::{
        Awaited, MAX_BLOCKS,
        workspace::{PLAIN_PER_SLOT, VECTOR_SLOTS, pitch},
    },
    instr::{self, Site},
    tuning::{LONGEST_HOLD, LONGEST_TAGGED_GATHER, SHORT_VECTOR_BATCH},
    wait::{failure, recorder::Stopwatch},
};
use bytemuck::Pod;
use core::{marker::PhantomData, ops::Range};

#[cfg_attr(gpu, inlined)]
impl Team {
    /// The part of `0..len` that falls to the block `rank`, where `len` is below 2³¹. It starts on an even index,
    /// so that 16-bit elements travel in pairs.
    pub(crate) fn range_of(&self, rank: u32, len: u32) -> Range<u32> {
        let each = 2 * self.per_block(len.div_ceil(2));
        (rank * each).min(len)..((rank + 1) * each).min(len)
    }

    /// Step 1, for a vector of this many tagged words. One thread calls it, even if its block is leaving, as these
    /// words carry nothing of the block's work.
    fn speak(&self, wire: Wire, words: u32, acked: bool) {
        if acked {
            wire.ack(self.rank(), self.blocks());
        }
        if words % 2 == 1 && self.rank() == 0 {
            // SAFETY: it completes the last piece, and the team's slots are even.
            unsafe { wire.send::<false>(pitch(self.blocks()) + words, 0) };
        }
    }
}

/// A round of `len` elements that has begun.
#[derive(Debug)]
pub(crate) struct Gathering<T> {
    wire: Wire,
    pub(crate) len: u32,
    plain: bool,
    acked: bool,
    /// Read once, so that no send waits for the load. A later wait that fails does not return.
    is_leaving: bool,
    /// The cycle count at the caller's last send, if it has made one.
    since: u32,
    pub(crate) site: Site,
    element: PhantomData<T>,
}

/// When a block takes step 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Speak {
    Now,
    /// When the caller calls [`Gathering::speak`]. Unless the round is `acked`, that sends no ack.
    Later {
        acked: bool,
    },
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Gathering<T> {
    /// Every thread of the team calls it, with the same arguments.
    #[track_caller]
    pub(crate) fn begin(team: &mut Team, len: usize, speak: Speak, site: Site) -> Self {
        let _at = instr::attribute(site);
        // The grid's room is a constant, so for a constant length the compiler keeps only the method that runs.
        let (slots, acks) = if matches!(team.wait.awaited, Awaited::Grid) {
            (VECTOR_SLOTS, pitch(MAX_BLOCKS))
        } else {
            (team.slots(), pitch(team.blocks()))
        };
        let most = len_of::<T>(PLAIN_PER_SLOT * slots);
        if len > most as usize {
            failure::refuse(team.watch.launch(), team.party(), len, most, site);
        }
        let words = words_of::<T>(len as u32);
        let plain = words > LONGEST_TAGGED_GATHER || words > slots - acks;
        let acked = !matches!(speak, Speak::Later { acked: false });
        // The last thread, as the first are the likeliest to have data to send.
        let speaks = matches!(speak, Speak::Now) & !plain & team.party().is_last();
        let tag = team.next_vector_tag(
            site,
            speaks,
            #[inline(always)]
            |team, tag| team.speak(team.wire(tag), words, true),
        );
        team.open = Open::Vector;
        let (wire, is_leaving) = (team.wire(tag), team.watch.scratch.is_leaving());
        Self {
            wire,
            len: len as u32,
            plain,
            acked,
            is_leaving,
            since: 0,
            site,
            element: PhantomData,
        }
    }

    /// Step 1, where it follows step 2.
    pub(crate) fn speak(&self, team: &Team) {
        let (_at, words) = (instr::attribute(self.site), words_of::<T>(self.len));
        if (self.acked | (words % 2 == 1)) & !self.plain & team.party().is_last() {
            team.speak(self.wire, words, self.acked);
        }
    }

    /// Step 2, for `N` elements that make one or two words. The first is in bounds, and starts a word.
    pub(crate) fn send<const N: usize>(&mut self, team: &Team, index: u32, values: [T; N]) {
        let (_at, mut piece) = (instr::attribute(self.site), [0; 4]);
        set_element(&mut piece, 0, values);
        // Nobody reads the plain words of a block that is leaving, as it does not arrive at the barrier.
        let wire = self.wire.muted_if(self.is_leaving);
        for word in 0..size_of::<[T; N]>() / 4 {
            let index = words_of::<T>(index) + word as u32;
            // SAFETY: `begin` chose a buffer that holds the vector.
            unsafe {
                if self.plain {
                    instr::rarely();
                    wire.send::<true>(index, piece[word]);
                } else {
                    wire.send::<false>(pitch(team.blocks()) + index, piece[word]);
                }
            }
        }
        if self.is_short(team) {
            self.since = instr::cycles();
        }
    }

    /// Whether its first poll must be held back. A longer one's loads take as long to set up.
    fn is_short(&self, team: &Team) -> bool {
        words_of::<T>(self.len) <= 2 * SHORT_VECTOR_BATCH as u32 * team.party().threads()
    }

    /// Step 2 for a range within the vector, which the block's threads divide among them. For 16-bit elements
    /// it starts on an even index, and ends on one or at the vector's end.
    pub(crate) fn send_range(
        &mut self,
        team: &Team,
        range: Range<u32>,
        mut value: impl FnMut(usize) -> T,
    ) {
        let per = if size_of::<T>() == 2 { 2 } else { 1 };
        let mut index = range.start + per * team.party().thread();
        while index < range.end {
            let first = value(index as usize);
            if const { size_of::<T>() == 2 } {
                let second = if index + 1 < range.end { value(index as usize + 1) } else { first };
                self.send(team, index, [first, second]);
            } else {
                self.send(team, index, [first]);
            }
            index += per * team.party().threads();
        }
    }

    /// Step 3, for a range within the vector. Every thread of the team calls it. With a `hold`, the delay is of that
    /// many cycles, and follows the barrier. `meanwhile` runs between the barrier and the loads.
    pub(crate) fn receive<R>(
        &self,
        team: &mut Team,
        (hold, meanwhile): (Option<u32>, impl FnOnce() -> R),
        range: Range<u32>,
        mut visit: impl FnMut(usize, T),
    ) -> R {
        let since = self.close(team, hold.is_none());
        let result = meanwhile();
        let (_at, mut waiting) = (instr::attribute(self.site), Stopwatch::OFF);
        if self.plain {
            // With a second way out here, ptxas would load the report's arguments in every round.
            team.wait_or_be_told(since, self.site);
            if !team.watch.scratch.is_leaving() {
                // SAFETY: `begin` chose a buffer that holds the vector.
                unsafe { team.fetch_range::<T, true>(self.wire, (0, 0), 0, range, &mut visit) };
            }
        } else {
            waiting = team.watch.begin_wait(team.wait, self.site);
            if let Some(cycles) = hold {
                instr::idle(since, cycles.min(LONGEST_HOLD));
            }
            let acks = if self.acked { team.blocks().div_ceil(2) } else { 0 };
            // Only where a delay times the first poll. Otherwise it would come too soon.
            let apart = if hold.is_some() { SHORT_VECTOR_BATCH } else { 1 };
            // SAFETY: as above.
            unsafe {
                team.fetch_range::<T, false>(
                    self.wire,
                    (pitch(team.blocks()) / 2, acks),
                    apart,
                    range,
                    &mut visit,
                )
            };
        }
        team.party().barrier();
        let is_leaving = team.watch.scratch.is_leaving();
        waiting.end_after_load();
        if is_leaving {
            team.watch.leave(team.wait, self.site);
        }
        result
    }

    /// The barrier that ends the block's sends, after the `usual` delay or none. Gives the cycle count after it,
    /// unless a tagged round has had its delay.
    fn close(&self, team: &mut Team, usual: bool) -> u32 {
        let _at = instr::attribute(self.site);
        team.open = Open::Nothing;
        if self.plain {
            // Orders every block's sends before the loads.
            return team.arrive(self.site);
        }
        let now = instr::cycles();
        // Only a thread that has sent waits here, and the barrier holds the others.
        if usual && self.is_short(team) {
            instr::idle(self.since, team.watch.launch().method.gather_delay);
        }
        team.party().barrier();
        let since = if usual {
            0
        } else {
            team.watch.scratch.pass_barrier();
            instr::cycles()
        };
        // After the barrier, as a slow warp may still have been asking whether the last round failed.
        team.heartbeat(now);
        since
    }
}
