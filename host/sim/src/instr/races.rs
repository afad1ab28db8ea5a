//! The report of a data race, with its likely cause.

use super::{locate::Spot, state::State};
use crate::{
    race::{Moment, Record},
    report::{Step, fault},
};
use gridsync_launch::FindingKind;

impl State {
    /// The access `new` of the thread `me` has raced with `old`.
    #[cold]
    pub(super) fn race<T>(&mut self, me: usize, spot: Spot, old: &Record, new: &Record) -> Step<T> {
        let hint = if old.moment.is_of_async_copy() {
            " A copy lasts until its thread's `async_copy::wait` for its group, and others need a barrier after that."
        } else if old.atomic.is_some() != new.atomic.is_some() {
            " If they are meant to race, make both through `atomic(i)`."
        } else if old.atomic.is_some() {
            " Both are atomic, but the scope of one is too narrow to hold the other."
        } else if old.moment.block != new.moment.block {
            " Between blocks, `sync` and `all_reduce_and_sync` do. `all_reduce`, the vector calls and channels do not."
        } else if self.threads[me].observer.has_forgotten {
            " Through the trait `Scope`, only `sync` and `all_reduce_and_sync` do. An all-gather does only as it receives, and `tile.store` never."
        } else {
            ""
        };
        let flaw =
            self.flawed_handover(me, &old.moment).filter(|_| old.atomic.and(new.atomic).is_none());
        let report = format!(
            "a data race on {}:\n  {old}\n  {new}\nNothing orders the two.{}",
            self.watched(spot).area.element_at(spot.place),
            flaw.as_deref().unwrap_or(hint),
        );
        fault(FindingKind::Race, &[old.site, new.site], report)
    }

    /// Why `me` does not follow `then`, if it or its block has read an atomic that seems meant for that.
    pub(super) fn flawed_handover(&self, me: usize, then: &Moment) -> Option<String> {
        let block = [me].into_iter().chain(self.threads_in(self.seat_of(me)));
        let mut handovers = block.filter_map(|thread| self.threads[thread].handover.as_ref());
        handovers.find_map(|handover| handover.flaw(then, &self.threads[me].observer))
    }
}
