//! The all-gather: any thread sends any element of a vector, and any block takes any part of it.
//!
//! A short vector goes through the round's [results](super::wire):
//! 1. Each block sends its ack, unless all will send data and all will take the whole.
//! 2. Threads send their elements.
//! 3. A block barrier ends the block's use of the place where the vector will go. It polls the acks together with the
//!    elements that it wants. A block barrier follows.
//!
//! A long one goes through the plain buffer, with the team's barrier in place of the acks and the polls.

use super::{
    round::each_step,
    team::{Open, Team},
    wire::{Acks, Wire, len_of, set_element, words_of},
};
use crate::{
    abi::{
        Awaited, MAX_BLOCKS,
        workspace::{PLAIN_PER_SLOT, VECTOR_SLOTS, pitch},
    },
    instr::{self, Relaxed, Site},
    memory::Atomic,
    tuning::{LONGEST_HOLD, LONGEST_TAGGED_GATHER},
    wait::failure,
};
use bytemuck::Pod;
use core::{marker::PhantomData, ops::Range};

/// How a vector's elements are sent.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sent {
    /// Each block sends a range, last thing. If all send data and all take the whole, nothing need be `acked`.
    InRanges { acked: bool },
    /// Any thread sends any, in the course of its work.
    Scattered,
}

/// A round of `len` elements that has begun.
#[derive(Debug)]
pub(crate) struct Gathering<T> {
    pub(crate) len: u32,
    plain: bool,
    acked: bool,
    scattered: bool,
    pub(crate) site: Site,
    element: PhantomData<T>,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Gathering<T> {
    /// Every thread of the team calls it, with the same arguments.
    #[track_caller]
    pub(crate) fn begin(team: &mut Team, len: usize, sent: Sent, site: Site) -> Self {
        let _at = instr::attribute(site);
        // The grid's room is a constant, so for a constant length the compiler keeps only the method that runs.
        let (slots, acks) = match team.wait.awaited {
            Awaited::Grid => (VECTOR_SLOTS, pitch(MAX_BLOCKS)),
            _ => (team.slots(), pitch(team.blocks())),
        };
        let most = len_of::<T>(PLAIN_PER_SLOT * slots);
        if len > most as usize {
            failure::refuse(team.watch.launch(), team.party(), len, most, site);
        }
        let words = words_of::<T>(len as u32);
        let plain = words > LONGEST_TAGGED_GATHER || words > slots - acks;
        team.begin(site);
        team.open = Open::Vector;
        let (acked, scattered) = match sent {
            Sent::InRanges { acked } => (acked, false),
            Sent::Scattered => (true, true),
        };
        Self { len: len as u32, plain, acked, scattered, site, element: PhantomData }
    }

    /// Step 1, before or after step 2. Every thread calls it. The acks follow the vector.
    pub(crate) fn speak(&self, team: &mut Team) {
        let (_at, round, words) =
            (instr::attribute(self.site), team.round(self.site), words_of::<T>(self.len));
        // The last thread, as the first are the likeliest to have data to send.
        if (self.acked | (words % 2 == 1)) & !self.plain & round.party().is_last() {
            instr::rarely();
            let (results, voice) = (Wire::of(&round).results, round.voice());
            results.post(voice, pitch(words) + round.rank(), 0u32);
            if words % 2 == 1 && round.rank() == 0 {
                // It completes the last piece.
                results.post(voice, words, 0u32);
            }
        }
    }

    /// Step 2, for `N` elements that make one or two words. The first is in bounds, and starts a word.
    pub(crate) fn send<const N: usize>(&self, team: &mut Team, index: u32, values: [T; N]) {
        let (_at, round, mut piece) = (instr::attribute(self.site), team.round(self.site), [0; 4]);
        let (wire, voice) = (Wire::of(&round), round.voice());
        set_element(&mut piece, 0, values);
        for word in 0..size_of::<[T; N]>() / 4 {
            let index = words_of::<T>(index) + word as u32;
            if self.plain {
                instr::rarely();
                // SAFETY: `begin` chose a buffer that holds the vector. It needs no voice, as the barrier has one.
                unsafe { Atomic::<u32>::at(wire.plain + u64::from(4 * index)) }
                    .write::<Relaxed>(piece[word]);
            } else {
                wire.results.post(voice, index, piece[word]);
            }
        }
    }

    /// Step 2 for a range within the vector, which the block's threads divide among them. For 16-bit elements
    /// it starts on an even index, and ends on one or at the vector's end. If it `is_short`, a thread has one turn.
    pub(crate) fn send_range(
        &self,
        team: &mut Team,
        (range, is_short): (Range<u32>, bool),
        mut value: impl FnMut(usize) -> T,
    ) {
        let (per, party) = (if size_of::<T>() == 2 { 2 } else { 1 }, team.party());
        each_step(
            range.start + per * party.thread()..range.end,
            per * party.threads(),
            is_short,
            |index| {
                let first = value(index as usize);
                if const { size_of::<T>() == 2 } {
                    let second =
                        if index + 1 < range.end { value(index as usize + 1) } else { first };
                    self.send(team, index, [first, second]);
                } else {
                    self.send(team, index, [first]);
                }
                true
            },
        );
    }

    /// Step 3, for a range within the vector. Every thread of the team calls it. `meanwhile` runs after the first barrier.
    /// The first poll for elements comes `hold` cycles after that, or as many as suit.
    pub(crate) fn receive<R>(
        &self,
        team: &mut Team,
        (hold, meanwhile): (Option<u32>, impl FnOnce() -> R),
        range: Range<u32>,
        visit: impl FnMut(usize, T),
    ) -> R {
        let site = self.site;
        team.open = Open::Nothing;
        let since = {
            let _at = instr::attribute(site);
            // The team's barrier orders every block's sends before the loads.
            if self.plain { team.arrive(site) } else { team.round(site).meet() }
        };
        let (result, _at) = (meanwhile(), instr::attribute(site));
        if self.plain {
            // With a second way out here, ptxas would load the report's arguments in every round.
            team.wait_or_be_told(since, site);
        }
        let mut round = team.round(site);
        let (wire, words) = (Wire::of(&round), words_of::<T>(self.len));
        if !self.plain {
            round.listen();
        }
        let (usual, is_leaving) = (
            round.launch().method.gather_delay_for(words, self.scattered),
            round.scratch().is_leaving(),
        );
        if !self.plain {
            round.hold(since, hold.map_or(usual, |cycles| cycles.min(LONGEST_HOLD)));
        }
        let acks = Acks { first: pitch(words), count: if self.acked { round.blocks() } else { 0 } };
        match (is_leaving, self.plain) {
            (true, _) => {}
            (false, true) => wire.take::<T, true>(&round, (range, None), visit),
            (false, false) => wire.take::<T, false>(&round, (range, Some(acks)), visit),
        }
        round.end();
        result
    }
}
