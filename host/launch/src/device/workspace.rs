//! The memory through which a device's kernels synchronise and report.

use crate::{
    Error, Result,
    backend::{Backend, Memory},
    failure::{mailbox::MappedMailbox, printer::Printer},
};
use gridsync_device::abi::{Annex, workspace};
use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

pub(crate) struct Workspace {
    state: Box<dyn Memory>,
    annexes: [OnceLock<Box<dyn Memory>>; Annex::ALL.len()],
    pub(crate) mailbox: Arc<MappedMailbox>,
    printer: OnceLock<Printer>,
    surveys: [OnceLock<Vec<Arc<dyn Any + Send + Sync>>>; Annex::ALL.len()],
}

impl Workspace {
    pub(crate) fn new(backend: &dyn Backend) -> Result<Self> {
        Ok(Self {
            state: backend.allocate(workspace::BYTES)?,
            annexes: Default::default(),
            mailbox: Arc::new(MappedMailbox::new(backend)?),
            printer: OnceLock::new(),
            surveys: Default::default(),
        })
    }

    /// The addresses of the state and the mailbox.
    pub(crate) fn addresses(&self) -> [u64; 2] {
        [self.state.address(), self.mailbox.address()]
    }

    /// Allocates the annex, unless it has been, and gives its address. Kernels may be running.
    pub(crate) fn annex(&self, backend: &dyn Backend, annex: Annex) -> Result<u64> {
        let place = &self.annexes[annex as usize];
        let address = match place.get() {
            Some(memory) => memory.address(),
            None => {
                let new = backend.allocate(annex.bytes())?;
                place.get_or_init(|| new).address()
            }
        };
        let tables: &[u64] = match annex {
            Annex::Vectors => &[workspace::NEAR_PAGES],
            Annex::Channels => &workspace::NEAR_CHANNEL_PAGES,
            Annex::Tables => &[workspace::NEAR_TABLE_PAGES],
            Annex::Roster | Annex::Sums => &[],
        };
        self.surveys[annex as usize].get_or_init(|| {
            let starts = (address..).step_by(64 * workspace::PAGE as usize);
            // SAFETY: no kernel gets the address before this has ended.
            let survey =
                |(table, pages)| unsafe { backend.survey(pages, self.state.address() + table) };
            tables.iter().zip(starts).filter_map(survey).collect()
        });
        self.mailbox.announce(annex, address);
        Ok(address)
    }

    /// Has the reports of unattended launches printed from now on.
    pub(crate) fn print_reports(&self) {
        self.printer.get_or_init(|| Printer::new(&self.mailbox));
    }

    /// Turns the outcome of waiting for the queue into that of its kernels, and after a failure
    /// makes the workspace as new.
    ///
    /// # Safety
    /// No kernel is using the workspace.
    pub(crate) unsafe fn conclude(&self, waited: Result<()>) -> Result<()> {
        let report = self.mailbox.empty();
        if report.is_none() && waited.is_ok() {
            return Ok(());
        }
        // SAFETY: the caller's contract.
        let context_is_lost = unsafe { self.zero() }.is_err();
        let Some(cause) = report else { return waited };
        Err(if context_is_lost { Error::Trapped(Box::new(cause)) } else { cause })
    }

    /// Zeroes all but what is written before it is read.
    ///
    /// # Safety
    /// No kernel is using the workspace.
    unsafe fn zero(&self) -> Result<()> {
        // SAFETY: the sizes are within those allocated, and the caller rules out other users.
        unsafe {
            self.state.zero(workspace::NEAR_PAGES as usize)?;
            let sizes = Annex::ALL.map(Annex::lasting_bytes);
            let mut annexes = self.annexes.iter().zip(sizes).filter(|&(_, bytes)| bytes > 0);
            annexes.try_for_each(|(annex, bytes)| annex.get().map_or(Ok(()), |it| it.zero(bytes)))
        }
    }

    /// Puts the counters at `count` and the tag at `tag`, and leaves the tables as they are.
    ///
    /// # Safety
    /// No kernel is using the workspace, and no slot has a tag above `tag`.
    pub(crate) unsafe fn fast_forward(&self, count: u32, tag: u32) -> Result<()> {
        let count = count & !(workspace::ROUND - 1);
        let stripes = (workspace::STRIPES..workspace::GROUP_COUNTERS).step_by(4);
        let groups =
            (workspace::GROUP_COUNTERS..workspace::BINS).step_by(workspace::GROUP_SPACING as usize);
        let counters = stripes.chain(groups).chain([workspace::COUNTER]);
        for (offset, value) in counters.map(|offset| (offset, count)).chain([(workspace::TAG, tag)])
        {
            // SAFETY: within the workspace, and the caller rules out other users.
            unsafe { self.state.write(offset as usize, &value.to_ne_bytes()) }?;
        }
        Ok(())
    }
}
