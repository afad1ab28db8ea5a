//! Work that was left on a stream, whose code and scratch memory must last until it has ended.

use crate::{
    Result,
    backend::{Backend, Marker},
    launch::work::Work,
};
use std::{collections::VecDeque, mem, sync::Arc};

/// A marker costs about as much as a launch, so this many share one.
const BATCH: usize = 64;

type Batch = Vec<Arc<Work>>;

#[derive(Default)]
pub(crate) struct Left {
    unmarked: Batch,
    /// Oldest first, each with a place in the stream that follows it.
    marked: VecDeque<(Box<dyn Marker>, Batch)>,
}

impl Left {
    /// Keeps work that has just been queued, and lets go of some that has ended.
    pub(crate) fn keep(&mut self, work: &Arc<Work>, backend: &dyn Backend) -> Result<()> {
        if self.unmarked.last().is_some_and(|last| Arc::ptr_eq(last, work)) {
            return Ok(());
        }
        self.unmarked.push(work.clone());
        if self.unmarked.len() < BATCH {
            return Ok(());
        }
        let Some(marker) = backend.mark()? else { return Ok(()) };
        self.marked.push_back((marker, mem::take(&mut self.unmarked)));
        while self.marked.front().is_some_and(|(marker, _)| marker.is_passed()) {
            self.marked.pop_front();
        }
        Ok(())
    }
}
