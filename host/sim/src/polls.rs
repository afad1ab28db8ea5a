//! Threads that poll memory sleep until it changes, which is how a deadlock shows.

use crate::{
    memory::{Place, peek},
    state::{State, Status},
};
use gridsync_device::{__machine::Site, abi::Wait};
use std::collections::VecDeque;

/// What a thread has lately read of memory that others may change.
#[derive(Default)]
pub(crate) struct Polls {
    recent: VecDeque<(Place, usize, [u64; 2])>,
    /// Reads in a row that found nothing new.
    repeats: u32,
    /// The number of its current wait, by which an old watch is told from a live one.
    wait: u64,
}

impl Polls {
    /// More than any one poll of the library reads.
    const KEPT: usize = 16;
    /// A loop that reads the same values this often is taken to be waiting for them to change.
    const SPINNING: u32 = 10_000;

    pub(crate) fn is_spinning(&self) -> bool {
        self.repeats >= Self::SPINNING
    }

    /// The thread has done something that a loop of polls would not, such as read the clock.
    pub(crate) fn interrupt(&mut self) {
        self.repeats = 0;
    }

    pub(crate) fn note(&mut self, read: (Place, usize, [u64; 2])) {
        // A repeat moves to the back, so that the last poll's reads are never the ones dropped.
        let known = self.recent.iter().position(|&old| old == read);
        self.repeats =
            known.and_then(|index| self.recent.remove(index)).map_or(0, |_| self.repeats + 1);
        if self.recent.len() == Self::KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back(read);
    }
}

impl State {
    /// Wakes the threads that wait for `place` to change.
    pub(crate) fn notify(&mut self, place: Place) {
        for (thread, wait) in self.watchers.remove(&place).unwrap_or_default() {
            if self.threads[thread].polls.wait == wait {
                self.stop_polling(thread);
            }
        }
    }

    pub(crate) fn stop_polling(&mut self, thread: usize) {
        if let Status::Polling(..) = self.threads[thread].status {
            self.threads[thread].polls.wait += 1;
            self.wake(thread);
        }
    }

    /// Leaves the caller waiting until something that it has lately read changes, unless it has.
    pub(crate) fn await_change(&mut self, me: usize, site: Site, of_library: Option<Wait>) {
        let polls = &mut self.threads[me].polls;
        let (recent, wait) = (std::mem::take(&mut polls.recent), polls.wait);
        polls.repeats = 0;
        // SAFETY: each was read in this launch, from an area that lasts as long as the caller's block.
        let unchanged =
            recent.iter().all(|&(place, bytes, bits)| unsafe { peek(place, bytes) } == bits);
        // Once the deadline is passing, a wait must keep polling to notice.
        if !unchanged || (self.leap > 0 && of_library.is_some()) {
            return self.wake(me);
        }
        for (place, ..) in recent {
            let watchers = self.watchers.entry(place).or_default();
            if watchers.len() == watchers.capacity() {
                watchers.retain(|&(thread, wait)| self.threads[thread].polls.wait == wait);
            }
            watchers.push((me, wait));
        }
        self.threads[me].status = Status::Polling(site, of_library);
    }
}
