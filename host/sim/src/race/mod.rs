//! The PTX memory model: which accesses happen before which, which of the rest race, and which old
//! values a load may get.

mod cells;
mod handover;
mod history;
mod knowledge;
mod observer;
mod phases;
mod shadow;
mod signals;
mod trie;
mod watched;

pub(crate) use handover::Handover;
pub(crate) use history::{History, Write, Writer};
pub(crate) use knowledge::{Knowledge, Moment};
pub(crate) use observer::{Observer, Published};
pub(crate) use phases::Phases;
pub(crate) use shadow::Record;
pub(crate) use signals::{Signal, Signals};
pub(crate) use watched::Watched;
