//! Why an atomic that one thread wrote and another read has not ordered their other accesses.

use super::{
    history::Writer,
    knowledge::Moment,
    observer::{Observer, Published},
};
use crate::report::describe;
use gridsync_device::__machine::{Access, Order, Reach};

/// A thread's last atomic read of what another thread had written.
pub(crate) struct Handover {
    pub(crate) by: Writer,
    pub(crate) published: Published,
    pub(crate) read: Access,
}

impl Handover {
    /// What it lacks, if it seems meant to put `then` before the `reader`, who is in the block that made it.
    pub(crate) fn flaw(&self, then: &Moment, reader: &Observer) -> Option<String> {
        let (write, read) = (describe(self.by.site), describe(self.read.site));
        let reach_in = |block| self.published.reach_of(then, block, reader.cluster);
        let flaw = match reach_in(reader.now.block) {
            Some(needed) if self.read.reach < needed => {
                format!("the scope of {read} is too narrow")
            }
            Some(needed)
                if self.read.order != Order::Acquire && self.read.order != Order::AcqRel =>
            {
                let scope =
                    if needed == Reach::Block { "" } else { " whose scope holds the writer" };
                format!("{read} has no `Acquire`, nor an acquire fence after it{scope}")
            }
            Some(_) => return None,
            None if reach_in(then.block).is_some() => "its release has too narrow a scope".into(),
            None if !then.precedes_in_block(&self.by.moment) => return None,
            None => "it has no `Release` that follows the earlier access".into(),
        };
        Some(format!(" What {write} wrote was read, but {flaw}."))
    }
}
