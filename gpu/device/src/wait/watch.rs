//! How a block that waits for others learns that the launch is ending, and leaves as one.

use super::{
    Waiter,
    failure::{self, Leaving},
    pulse,
    recorder::{Stopwatch, begin_wait},
};
use crate::{
    abi::{Awaited, Launch, Wait, workspace},
    instr::{self, Party, Relaxed, Site, position},
    memory::scratch::{Flag, Scratch},
    tuning::HEARTBEAT,
};

/// A multiprocessor's words of [`NEAR_PAGES`](workspace::NEAR_PAGES) and [`NEAR_TABLE_PAGES`](workspace::NEAR_TABLE_PAGES).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Near {
    pub(crate) vectors: u32,
    pub(crate) tables: u32,
}

/// One thread's part of its block's watch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch {
    pub(crate) scratch: Scratch,
    pub(crate) waiter: Waiter,
    /// In thread 0: not zero if an earlier failure has left the workspace unfit to wait on.
    pub(crate) failed: u32,
    /// Which pages are near the multiprocessor, once a round has had a tag.
    pub(crate) near: Near,
    /// In thread 0: the cycle count at the last heartbeat.
    beat: u32,
}

#[cfg_attr(gpu, inlined)]
impl Watch {
    /// Every thread calls it at the top of the entry, and then [`begin`](Self::begin).
    pub(crate) fn new(launch: Launch, scratch: Scratch) -> Self {
        Self {
            scratch,
            waiter: Waiter::new(launch),
            failed: 0,
            near: Near::default(),
            beat: instr::cycles(),
        }
    }

    /// The same watch, kept by other threads.
    pub(crate) fn of(self, party: Party) -> Self {
        Self { scratch: self.scratch.of(party), waiter: Waiter { party, ..self.waiter }, ..self }
    }

    /// The same watch, after a wait. That would have ended the block if an earlier launch had failed.
    pub(crate) fn after_wait(self) -> Self {
        Self { failed: 0, ..self }
    }

    /// Starts timing a wait, if the launch has a timeline. Every thread calls it.
    pub(crate) fn begin_wait(&self, wait: Wait, site: Site) -> Stopwatch {
        begin_wait(self.launch().timeline, self.scratch.party.is_last(), wait, site)
    }

    /// In thread 0 it reads the status, and gives the last launch's tag from beside it. That takes one load, as every block's load of
    /// this line queues up, and holds back its first loads of data.
    pub(crate) fn begin(&mut self) -> u32 {
        const { assert!(workspace::STATUS % 16 == 0 && workspace::TAG == workspace::STATUS + 4) };
        let address = failure::status(self.launch().workspace).address();
        // SAFETY: these are the status and the three tag words, which are only accessed atomically.
        // Relaxed: the end of the last launch ordered its writes before this.
        let [status, tag, ..] = unsafe { instr::load_state(position::thread() == 0, address, 4) };
        self.failed = status;
        tag
    }

    pub(crate) fn launch(&self) -> &Launch {
        &self.waiter.launch
    }

    /// Has the block leave if the launch is ending. A wait that succeeds at once looks at nothing
    /// else, so this looks now and then. Thread 0 calls it in every wait, and others may.
    pub(crate) fn heartbeat(&mut self, now: u32, wait: Wait, progress: u32) {
        // One test for both, which cannot move to the kernel's entry and wait there for the load.
        let due = (now.wrapping_sub(self.beat) / HEARTBEAT) | self.failed;
        if self.waiter.has_host && (instr::opaque(due) != 0) & (self.scratch.party.thread() == 0) {
            let turn = |cycles: u32| (cycles / HEARTBEAT + position::block()) / 16;
            // Reads of host memory queue behind each other. So unless block 0 is sure to take part, each block talks to
            // the host at one beat in 16.
            let speaks = match wait.awaited {
                Awaited::Grid => position::block() == 0,
                _ => turn(now) != turn(self.beat),
            };
            self.beat = now;
            pulse::beat(self.launch(), instr::nanoseconds);
            if speaks {
                failure::report_progress(self.launch(), progress);
            }
            self.leave_unless(!failure::is_ending(self.launch(), speaks));
        }
    }

    /// If a wait has failed, has the block leave after its closing barrier. Only a failure writes. Gives `passed`.
    pub(crate) fn leave_unless(&self, passed: bool) -> bool {
        if !passed {
            // Relaxed: the closing barrier orders it before the reads in `leave_if_told`.
            self.scratch.flag(Flag::Leave).write::<Relaxed>(1);
        }
        passed
    }

    /// Every thread calls this after a wait's closing barrier.
    pub(crate) fn leave_if_told(&self, wait: Wait, site: Site) {
        if self.scratch.is_leaving() {
            self.leave(wait, site);
        }
    }

    /// Reports the wait as failed, and ends the caller.
    pub(crate) fn leave(&self, wait: Wait, site: Site) -> ! {
        // Opaque, to keep the test away from the kernel's entry. A count of rounds can wrap to zero.
        let counted = instr::opaque(self.failed) == 0 && wait.blocks != 0;
        let round = if counted { wait.round.max(1) } else { 0 };
        let Party { is_crew, first } = self.scratch.party;
        let how = if is_crew { Leaving::WithCrew(first) } else { Leaving::WithBlock };
        failure::give_up(
            self.launch(),
            Wait { round, ..wait },
            site,
            how,
            is_crew && failure::counts_threads(self.launch().must_trap),
        )
    }
}
