//! The host's end of the mailbox, and the report that a failed launch leaves there.

use crate::{
    Error, Panic, Result, SourceLine, Timeout,
    backend::{Backend, Memory},
};
use bytemuck::Zeroable;
use gridsync_device::abi::{Annex, Awaited, Cause, Mailbox, Text, too_long};
use std::{
    mem::offset_of,
    sync::atomic::{
        AtomicU32, AtomicU64,
        Ordering::{Acquire, Relaxed},
    },
    time::Duration,
};

/// The number of `u32` words that it begins with. They belong to one launch and those queued behind it.
const WORDS: usize = offset_of!(Mailbox, annexes) / 4;

/// A [`Mailbox`] that a device reaches. Unless a method says so, its words order nothing: waiting for the queue does.
pub(crate) struct MappedMailbox(Box<dyn Memory>);

impl MappedMailbox {
    pub(crate) fn new(backend: &dyn Backend) -> Result<Self> {
        backend.allocate_mapped(size_of::<Mailbox>()).map(Self)
    }

    pub(crate) fn address(&self) -> u64 {
        self.0.address()
    }

    fn words(&self) -> &[AtomicU32; WORDS] {
        // SAFETY: host memory of this size, which lives as long as `self`, and which the host only
        // accesses atomically.
        unsafe { &*(self.address() as *const _) }
    }

    fn word(&self, offset: usize) -> &AtomicU32 {
        &self.words()[offset / 4]
    }

    /// Sets one of [`Mailbox::annexes`], unless it has been.
    pub(crate) fn announce(&self, annex: Annex, address: u64) {
        let field = self.address() as usize + offset_of!(Mailbox, annexes) + 8 * annex as usize;
        // SAFETY: as in `words`, which leaves this one out. The launch of a kernel orders it.
        let word = unsafe { AtomicU64::from_ptr(field as *mut u64) };
        word.compare_exchange(0, address, Relaxed, Relaxed).ok();
    }

    pub(crate) fn cancel(&self) {
        self.word(offset_of!(Mailbox, cancel)).store(1, Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.word(offset_of!(Mailbox, cancel)).load(Relaxed) != 0
    }

    pub(crate) fn progress(&self) -> u32 {
        self.word(offset_of!(Mailbox, progress)).load(Relaxed)
    }

    pub(crate) fn has_report(&self) -> bool {
        // Acquire: pairs with the kernel's release of the word, which publishes the report.
        self.word(offset_of!(Mailbox, cause)).load(Acquire) != 0
    }

    /// Whether a kernel waits for its report to be printed. Nothing that the program does has led to the question, so
    /// the program may have reset the card, which frees the mailbox.
    pub(crate) fn awaits_printing(&self) -> bool {
        let is_set = |offset| self.word(offset).load(Relaxed) != 0;
        self.0.is_allocated()
            && self.has_report()
            && is_set(offset_of!(Mailbox, unattended))
            && !is_set(offset_of!(Mailbox, printed))
    }

    pub(crate) fn note_printed(&self) {
        self.word(offset_of!(Mailbox, printed)).store(1, Relaxed);
    }

    /// The report, of which there is one.
    pub(crate) fn report(&self) -> Error {
        let mut copy = Mailbox::zeroed();
        let words: &mut [u32] = bytemuck::cast_slice_mut(bytemuck::bytes_of_mut(&mut copy));
        words.iter_mut().zip(self.words()).for_each(|(copy, word)| *copy = word.load(Relaxed));
        decode(&copy)
    }

    /// Readies it for the next launch, and gives the report if there is one. No kernel is running.
    pub(crate) fn empty(&self) -> Option<Error> {
        self.word(offset_of!(Mailbox, cancel)).store(0, Relaxed);
        self.word(offset_of!(Mailbox, progress)).store(0, Relaxed);
        let report = self.has_report().then(|| self.report())?;
        self.words().iter().for_each(|word| word.store(0, Relaxed));
        Some(report)
    }
}

/// The error in a mailbox whose `cause` is set.
fn decode(mailbox: &Mailbox) -> Error {
    if mailbox.cause == Cause::Cancelled as u32 {
        return Error::Cancelled;
    }
    let at = SourceLine { file: text(&mailbox.file), line: mailbox.line };
    let (block, what) = (mailbox.block, text(&mailbox.what));
    if mailbox.cause == Cause::TooLong as u32 {
        let [low, high, most, _] = mailbox.wait;
        let message = too_long(u64::from(high) << 32 | u64::from(low), most).to_string();
        return Error::Panic(Box::new(Panic { message, at, block, thread: mailbox.thread }));
    }
    if mailbox.cause == Cause::Panic as u32 {
        let message =
            if what.is_empty() { "(the simulator shows the message)".into() } else { what };
        return Error::Panic(Box::new(Panic { message, at, block, thread: mailbox.thread }));
    }
    let [awaited, round, first, blocks] = mailbox.wait;
    let notes = (0..).zip(&mailbox.notes).skip(first as usize).take(blocks as usize);
    let missing = notes.filter(|(_, note)| {
        let excused = awaited == Awaited::Roster as u32 && note.dropped_out != 0;
        note.gave_up_in != [awaited, round] && !excused
    });
    Error::Timeout(Box::new(Timeout {
        call: what,
        at,
        round,
        number: (awaited == Awaited::Numbered as u32).then_some(first),
        block,
        missing_blocks: missing.map(|(block, _)| block).collect(),
        deadline: Duration::from_nanos(bytemuck::cast(mailbox.deadline_ns)),
    }))
}

fn text(text: &Text) -> String {
    let len = text.len as usize;
    let tail = String::from_utf8_lossy(&text.tail[..len.min(Text::ROOM)]);
    if len > Text::ROOM { format!("…{tail}") } else { tail.into_owned() }
}
