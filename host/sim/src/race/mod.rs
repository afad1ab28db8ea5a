//! Finds data races by happens-before, so a race is reported whichever order the threads ran in.

mod knowledge;
mod shadow;
mod sync;

pub(crate) use knowledge::{Knowledge, Moment};
pub(crate) use shadow::{Record, Shadow};
pub(crate) use sync::{Observer, Published};
