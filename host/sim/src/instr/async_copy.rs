//! A thread's asynchronous copies.
//!
//! As with bulk copies the data moves at once, and for the race detector another thread moves it. Here each thread
//! has its own, whose clock is the number of the group, and which needs no proxy fence.

use super::state::State;
use crate::{
    race::{Knowledge, Moment},
    report::Step,
};
use gridsync_device::__machine::{AsyncCopy, Region, Site};

impl State {
    pub(crate) fn async_copy(&mut self, me: usize, op: AsyncCopy, site: Site) -> Step<()> {
        self.needs(80)?;
        let thread = &self.threads[me];
        let (job, groups) = (Moment::COPYING + thread.observer.now.thread, thread.copy_groups);
        match op {
            AsyncCopy::Start { to, from, bytes } => {
                let moment = self.engine(me, job, groups + 1);
                let sides = ((Region::Shared, to, moment), (Region::Global, from, moment));
                self.transfer(me, sides, bytes, None, site)?;
            }
            AsyncCopy::Commit => self.threads[me].copy_groups += 1,
            AsyncCopy::Wait { pending } if pending < groups => {
                let known = Knowledge::of_one(self.engine(me, job, groups - pending));
                self.threads[me].observer.known.learn(&known);
            }
            AsyncCopy::Wait { .. } => {}
        }
        Ok(())
    }
}
