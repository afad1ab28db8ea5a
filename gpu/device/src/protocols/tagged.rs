//! Values that say for themselves that they are new.
//!
//! Each 32-bit word of a value is written to a *slot*, in one 64-bit access together with the round's tag. So it needs
//! no fence, and takes one trip through the L2 cache.
//!
//! A team's odd and even tags have slots of their own. No block ends a round before it has heard from every block in that
//! round, and a block speaks only after it has ended the round before. So when a block writes round r + 2, nobody is
//! still reading r. Tags carry over from launch to launch and only grow, so an old slot never matches, until they
//! [`wrap`](super::wrap).

use super::round::{Round, Voice};
use crate::{
    abi::{MAX_WORDS, workspace::PAGE},
    instr::{self, GlobalSpace, GpuScope, Relaxed, each_below},
    memory::Atomic,
    ops::words,
};
use bytemuck::Pod;

/// Some slots, and the tag that a round gives them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slots {
    address: u64,
    tag: u32,
    /// If they are kept twice, the slot at which they begin.
    first: u32,
    /// Slots from one word of a value to the next, or if it has an even number and they are `paired`, from one pair to the
    /// next. A pair begins on an even slot, and takes one access.
    pitch: u32,
    paired: bool,
    /// If each page of them is kept twice, in neighbouring pages: at bit 2n, which copy of page n the caller polls.
    near: Option<u32>,
}

#[cfg_attr(gpu, inlined)]
impl Slots {
    /// # Safety
    /// Every slot that is used lies in the workspace, and is only accessed atomically, 64 bits at a time.
    pub(super) unsafe fn new(address: u64, tag: u32, (pitch, paired): (u32, bool)) -> Self {
        Self { address, tag, first: 0, pitch, paired, near: None }
    }

    /// The same in two copies, one on each side of the L2 cache, as a poll is quicker on the caller's own. Of every four
    /// pages they take the first two.
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub(super) unsafe fn on_both_sides(self, near: u32) -> Self {
        Self { near: Some(near), ..self }
    }

    /// Those from `slot` on.
    pub(super) fn skip(self, slot: u32) -> Self {
        match self.near {
            Some(_) => Self { first: self.first + slot, ..self },
            None => Self { address: self.address + 8 * u64::from(slot), ..self },
        }
    }

    /// The slots before the first in its page, if they are kept twice.
    pub(super) fn skew(self) -> u32 {
        self.first % (PAGE / 8)
    }

    /// The copy that the caller polls, from the slot `index` to the end of its page. The index may be as low as minus the skew.
    pub(super) fn rest_of_page(self, index: u32) -> Self {
        Self { address: self.place::<u32>(index, 0, true), first: 0, near: None, ..self }
    }

    /// The words of a `V` that one access takes.
    fn together<V>(self) -> usize {
        if self.paired && words::count::<V>() % 2 == 0 { 2 } else { 1 }
    }

    /// The address of a word of the `V` at `index`, in the copy that is `polled`, or else the first.
    fn place<V>(self, index: u32, word: usize, polled: bool) -> u64 {
        let slot = index
            + (word / self.together::<V>()) as u32 * self.pitch
            + (word % self.together::<V>()) as u32;
        let Some(near) = self.near else { return self.address + 8 * u64::from(slot) };
        let offset = 8 * self.first.wrapping_add(slot);
        let page = offset / PAGE;
        let copy = if polled { near.wrapping_shr(2 * page) & 1 } else { 0 };
        self.address + u64::from(offset + (3 * page + copy) * PAGE)
    }

    /// Calls `write` with each slot of the value at `index`, and what it is to hold.
    pub(super) fn each<V: Pod>(self, index: u32, value: V, write: impl Fn(Atomic<u64>, u64)) {
        each_below!(word in words::count::<V>() => {
            let tagged = u64::from(self.tag) << 32 | u64::from(words::word(value, word));
            let place = self.place::<V>(index, word, false);
            // SAFETY: the contract of `new`.
            unsafe {
                write(Atomic::at(place), tagged);
                if self.near.is_some() {
                    write(Atomic::at(place + u64::from(PAGE)), tagged);
                }
            }
        });
    }

    /// Publishes the value at `index`. It raises the slots, as nothing orders a word that nobody waits for before a later
    /// round's, on top of which a store could land.
    pub(super) fn post<V: Pod>(self, voice: Voice, index: u32, value: V) {
        // Relaxed: the tag proves the word beside it, and nothing else.
        self.each(index, value, |slot, tagged| voice.raise::<Relaxed, _>(slot, tagged));
    }

    /// Publishes the value at `index` more cheaply, where a slot is always written by the same block, and so in order.
    pub(super) fn store<V: Pod>(self, voice: Voice, index: u32, value: V) {
        let tag = voice.tag(self.tag);
        // Relaxed: as in `post`.
        if self.together::<V>() == 2 && self.near.is_none() {
            each_below!(word in words::count::<V>() => if word % 2 == 0 {
                let pair = [word, word + 1].map(|word| u64::from(tag) << 32 | u64::from(words::word(value, word)));
                // SAFETY: the contract of `new`.
                unsafe { instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(self.place::<V>(index, word, false), 8, pair) };
            });
        } else {
            Self { tag, ..self }.each(index, value, |slot, tagged| slot.write::<Relaxed>(tagged));
        }
    }

    /// Waits for up to `turns` values, with all the loads in flight together. For each, `wanted` gives whether it is, and
    /// its index. The others are zero. Beside them this gives what [`Round::until`] did.
    pub(super) fn poll<V: Pod, const N: usize>(
        self,
        round: &Round<'_>,
        turns: usize,
        wanted: impl Fn(usize) -> (bool, u32),
    ) -> (bool, [V; N]) {
        self.poll_beside(round, (turns, V::zeroed()), wanted, None)
    }

    /// The same, where the others are `absent`, and in the same trip for one word of `other` slots, whose tag is all that matters.
    pub(super) fn poll_beside<V: Pod, const N: usize>(
        self,
        round: &Round<'_>,
        (turns, absent): (usize, V),
        wanted: impl Fn(usize) -> (bool, u32),
        other: Option<(Self, (bool, u32))>,
    ) -> (bool, [V; N]) {
        const { assert!(N <= 16, "a thread waits for at most 16 values at once") };
        // What is not wanted counts as having come.
        let mut seen = [[u64::from(self.tag) << 32; MAX_WORDS]; N];
        each_below!(turn in N => each_below!(word in words::count::<V>() => seen[turn][word] |= u64::from(words::word(absent, word))));
        let mut beside = [u64::from(self.tag) << 32; MAX_WORDS];
        let passed = round.until(
            #[cfg_attr(gpu, inline(always))]
            || {
                if let Some((slots, wanted)) = other {
                    slots.load::<u32>(wanted, 0, &mut beside);
                }
                // Word by word, as ptxas would branch round each value's loads.
                each_below!(word in words::count::<V>() => each_below!(turn in N => if turn < turns {
                    self.load::<V>(wanted(turn), word, &mut seen[turn]);
                }));
                // Last load first. Otherwise ptxas saves a register by holding back a load until an earlier one has been
                // checked, which doubles the time of a poll.
                let mut stale = 0;
                each_below!(turn in N => each_below!(word in words::count::<V>() => if N - 1 - turn < turns {
                    let tag = (seen[N - 1 - turn][words::count::<V>() - 1 - word] >> 32) as u32;
                    stale = instr::or_difference(stale, tag, self.tag);
                }));
                if other.is_some() {
                    stale = instr::or_difference(stale, (beside[0] >> 32) as u32, self.tag);
                }
                stale == 0
            },
        );
        let mut values = [V::zeroed(); N];
        each_below!(turn in N => values[turn] = words::assemble(|word| seen[turn][word] as u32));
        (passed, values)
    }

    /// Whether the first word at `index` has come.
    pub(super) fn has(self, index: u32) -> bool {
        let mut seen = [0; MAX_WORDS];
        self.load::<u32>((true, index), 0, &mut seen);
        (seen[0] >> 32) as u32 == self.tag
    }

    /// Loads a word of a value, and any that goes with it.
    fn load<V: Pod>(self, (wanted, index): (bool, u32), word: usize, seen: &mut [u64; MAX_WORDS]) {
        let together = self.together::<V>();
        if word % together == 0 {
            let mut bits = [seen[word], seen[word | 1]];
            // SAFETY: the contract of `new`.
            unsafe {
                instr::reload(wanted, self.place::<V>(index, word, true), (together, 8), &mut bits)
            };
            (seen[word | 1], seen[word]) = (bits[1], bits[0]);
        }
    }
}
