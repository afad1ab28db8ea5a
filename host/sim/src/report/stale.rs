//! A load that got an old value.

use super::fault::{Fault, describe};
use gridsync_device::__machine::Site;
use gridsync_launch::FindingKind;
use std::fmt;

/// One side of a [`StaleLoad`].
#[derive(Clone, Copy)]
pub(crate) struct Party {
    pub(crate) block: u32,
    pub(crate) thread: u32,
    pub(crate) site: Site,
    pub(crate) bits: u64,
}

#[derive(Clone)]
pub(crate) struct StaleLoad {
    /// As in "element 3 of `data` (argument 1)".
    pub(crate) element: String,
    pub(crate) load: Party,
    pub(crate) missed: Party,
    /// The wait in which the reader had learnt that the writer was past that write.
    pub(crate) after: Option<Site>,
    /// What that wait lacked, if it was a loop of the kernel's own.
    pub(crate) flaw: Option<String>,
}

impl StaleLoad {
    /// The fault that it is, if it followed a wait for the writer.
    pub(crate) fn fault(&self) -> Option<Fault> {
        let wait = self.after?;
        let report = format!(
            "a stale load:\n  {self}\nThe reader had waited for the writer in {}, but that orders \
             no memory.{} If an old value does no harm here, call \
             `Simulator::tolerate_stale_loads`.",
            describe(wait),
 self.flaw.as_deref().unwrap_or(" Use `sync` or `all_reduce_and_sync`, or signal with `Release` and wait with `Acquire`."),
        );
        let sites = vec![self.load.site, self.missed.site, wait];
        Some(Fault { kind: FindingKind::Race, report, sites })
    }
}

impl fmt::Display for StaleLoad {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tell = |&Party { block, thread, site, .. }: &Party| {
            format!("thread {thread} of block {block} in {}", describe(site))
        };
        write!(
            f,
            "{} read {:#x} from {}, and missed the write of {:#x} by {}",
            tell(&self.load),
            self.load.bits,
            self.element,
            self.missed.bits,
            tell(&self.missed)
        )
    }
}

/// Lines to follow the report of a failure, which these loads may have caused.
pub(crate) fn stale_loads_note(loads: &[String]) -> String {
    let heading =
        if loads.is_empty() { "" } else { "\nThese loads got old values, as PTX allows:" };
    loads.iter().fold(heading.into(), |text, load| format!("{text}\n  {load}"))
}
