//! How a launch ends early.
//!
//! The first thread to fail claims the status word, and writes the report to the mailbox. Other
//! waits see the word and give up too, each block noting its round, so the host can tell which
//! blocks never came. Most of this is relaxed: the host reads the mailbox after the launch has ended.
//!
//! A block in which a thread has failed publishes nothing more, so no other block goes on with what it left
//! half done. Threads then exit, which keeps the context. A block with a [crew](super::crew) ends in two parts.
//!
//! There are two reasons to trap instead. One is a thread that fails without its block, in a kernel that
//! [`COUNTS_THREADS`]. The other is a launch that is [`UNATTENDED`]: the thread that reports stays until the host has
//! printed the report, and traps, so the launch never ends well. The kernel does not print the report itself, as a
//! call to the driver's `vprintf` or `__assertfail` makes ptxas test for divergence in the kernel's own loops.

use super::{
    crew,
    linger::{TIME_TO_PRINT, within},
};
use crate::{
    abi::{
        Awaited, BlockNote, COUNTS_THREADS, Cause, Launch, Mailbox, Text, UNATTENDED, Wait,
        workspace,
    },
    instr::{
        self, Acquire, GlobalSpace, Party, Plain, Relaxed, Release, Site, SystemScope, position,
    },
    memory::{
        Atomic,
        scratch::{Flag, Scratch},
    },
};
use core::{mem::offset_of, panic::Location};

/// Whether a [`Launch::must_trap`] has [`COUNTS_THREADS`].
#[cfg_attr(gpu, inline(always))]
pub(super) fn counts_threads(must_trap: u64) -> bool {
    must_trap & COUNTS_THREADS != 0
}

/// The status word of the launcher's workspace.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn status(workspace: u64) -> Atomic<u32> {
    // SAFETY: the launcher provides the word, and it is only ever accessed through this function.
    unsafe { Atomic::at(workspace + workspace::STATUS) }
}

/// Whether the launch has failed somewhere or, if `ask_host`, the host has cancelled it.
///
/// Reads of host memory take over a microsecond and queue behind each other, so few may ask.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn is_ending(launch: &Launch, ask_host: bool) -> bool {
    status(launch.workspace).read::<Relaxed>() != 0
        || (ask_host && Letter(launch.mailbox).cancel().read::<Relaxed>() != 0)
}

/// A thread that fails alone calls this before it ends. Its block then leaves at its next wait across blocks.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn stop_block() {
    // Relaxed: a barrier stops waiting for the caller only when it has ended, and the reads in
    // `Scratch::is_leaving` follow that barrier.
    Scratch::again().flag(Flag::Leave).write::<Relaxed>(1);
}

/// Tells the host which round the launch is in.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn report_progress(launch: &Launch, round: u32) {
    Letter(launch.mailbox).shared_with_host(offset_of!(Mailbox, progress)).write::<Relaxed>(round);
}

/// Tells the host whether the block has left its roster. One thread of it calls this.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn note_dropped_out(launch: &Launch, dropped_out: bool) {
    Letter(launch.mailbox).put(note(offset_of!(BlockNote, dropped_out)), u32::from(dropped_out));
}

/// The offset in the mailbox of a field of the block's note.
#[cfg_attr(gpu, inline(always))]
fn note(field: usize) -> usize {
    offset_of!(Mailbox, notes) + size_of::<BlockNote>() * position::block() as usize + field
}

/// Which threads give a wait up together.
#[derive(Clone, Copy)]
pub(crate) enum Leaving {
    WithBlock,
    /// With the crew, whose first thread has this rank.
    WithCrew(u32),
    Alone,
}

/// Reports a wait that will not complete, and ends the calling thread. A wait for blocks has the round
/// zero if an earlier launch had failed, whose report stands. `trap` is [`counts_threads`], unless the whole
/// block leaves.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn give_up(launch: &Launch, wait: Wait, site: Site, how: Leaving, trap: bool) -> ! {
    let (addresses, Wait { awaited, round, first, blocks }) =
        ((launch.workspace, launch.mailbox), wait);
    report(
        addresses,
        (awaited, round),
        (first, blocks),
        launch.deadline_ns,
        site.what,
        site.location,
        how,
        trap,
    )
}

/// The arguments are all scalars, so that a caller needs no stack frame.
#[cold]
#[inline(never)]
#[allow(clippy::too_many_arguments)]
fn report(
    (workspace, mailbox): (u64, u64),
    (awaited, round): (Awaited, u32),
    (first, blocks): (u32, u32),
    deadline_ns: u64,
    what: &'static str,
    location: &Location<'_>,
    how: Leaving,
    trap: bool,
) -> ! {
    if let Leaving::Alone = how {
        if trap {
            crew::follow_if_going();
        }
        stop_block();
    }
    let first_thread = if let Leaving::WithCrew(first) = how { first } else { 0 };
    let (letter, for_block) = (Letter(mailbox), position::thread() == first_thread && round != 0);
    if for_block {
        letter.put(note(offset_of!(BlockNote, gave_up_in)), [awaited as u32, round]);
    }
    if (for_block || blocks == 0) && status(workspace).read::<Relaxed>() == 0 {
        let cancelled = letter.cancel().read::<Relaxed>() != 0;
        let cause = if cancelled { Cause::Cancelled } else { Cause::Deadline };
        if letter.claim(workspace, cause, what, location) {
            letter.put(offset_of!(Mailbox, wait), [awaited as u32, round, first, blocks]);
            letter
                .put(offset_of!(Mailbox, deadline_ns), bytemuck::cast::<_, [u32; 2]>(deadline_ns));
            letter.seal(cause);
        }
    }
    letter.end(if let Leaving::WithCrew(first) = how { crew::leave(first, trap) } else { trap })
}

/// Reports a vector of `len` elements where there is room for `most`, and ends the caller. Every thread of the
/// party calls it.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub(crate) fn refuse(launch: &Launch, party: Party, len: usize, most: u32, site: Site) -> ! {
    #[cold]
    #[inline(never)]
    fn report(
        (workspace, mailbox): (u64, u64),
        len: u64,
        most: u32,
        location: &Location<'_>,
        (crew, trap): (u32, bool),
    ) -> ! {
        let letter = Letter(mailbox);
        if letter.claim(workspace, Cause::TooLong, "", location) {
            letter.put(offset_of!(Mailbox, wait), [len as u32, (len >> 32) as u32, most]);
            letter.seal(Cause::TooLong);
        }
        letter.end(crew != 0 && crew::leave(crew, trap))
    }
    if cfg!(not(gpu)) {
        panic!("{}", crate::abi::too_long(len as u64, most));
    }
    report(
        (launch.workspace, launch.mailbox),
        len as u64,
        most,
        site.location,
        (party.first, party.is_crew && counts_threads(launch.must_trap)),
    )
}

/// Ends the thread, and has the launch wind down and report the source line.
#[cfg(gridsync_panic_handler)]
#[panic_handler]
fn panicked(info: &core::panic::PanicInfo<'_>) -> ! {
    let (header, (mut workspace, mut mailbox)) =
        (Scratch::again().header(), instr::panic_addresses());
    if [workspace, mailbox] == crate::abi::ADDRESSES_OF_LAUNCH {
        (workspace, mailbox) = (header.workspace, header.mailbox);
    }
    let Some(location) = info.location().filter(|_| mailbox != 0) else { instr::trap() };
    let (letter, message) = (Letter(mailbox), info.message().as_str().unwrap_or(""));
    if letter.claim(workspace, Cause::Panic, message, location) {
        letter.seal(Cause::Panic);
    }
    stop_block();
    letter.end(counts_threads(header.must_trap))
}

/// The address of the mailbox.
#[derive(Clone, Copy)]
struct Letter(u64);

#[cfg_attr(gpu, inlined)]
impl Letter {
    fn shared_with_host(self, offset: usize) -> Atomic<u32, GlobalSpace, SystemScope> {
        // SAFETY: a word of the mailbox that both sides access atomically.
        unsafe { Atomic::at(self.0 + offset as u64) }
    }

    fn cancel(self) -> Atomic<u32, GlobalSpace, SystemScope> {
        self.shared_with_host(offset_of!(Mailbox, cancel))
    }

    /// Writes the common part of the report, if the caller is the first to fail.
    fn claim(self, workspace: u64, cause: Cause, what: &str, location: &Location<'_>) -> bool {
        let first = status(workspace).replace::<Relaxed>(0, cause as u32).is_ok();
        if first {
            self.put(offset_of!(Mailbox, block), position::block());
            self.put(offset_of!(Mailbox, thread), position::thread());
            self.put(offset_of!(Mailbox, line), location.line());
            self.put_text(offset_of!(Mailbox, file), location.file());
            self.put_text(offset_of!(Mailbox, what), what);
        }
        first
    }

    /// Completes the report that the caller claimed. If the launch is unattended, that ends it. Whoever cancels a
    /// launch knows that it did not finish, so that is no reason to trap.
    fn seal(self, cause: Cause) {
        let unattended =
            cause != Cause::Cancelled && Scratch::again().header().must_trap & UNATTENDED != 0;
        self.shared_with_host(offset_of!(Mailbox, unattended)).write::<Relaxed>(unattended.into());
        // Release: publishes the report. Pairs with the acquire in `trap`, and with that of the host's printer.
        self.shared_with_host(offset_of!(Mailbox, cause)).write::<Release>(cause as u32);
        if unattended {
            self.trap();
        }
    }

    /// Ends the launch, once its report is complete and, if need be, printed.
    fn trap(self) -> ! {
        // Acquire: pairs with the release in `seal`, so that the trap does not cut the report short.
        while self.shared_with_host(offset_of!(Mailbox, cause)).read::<Acquire>() == 0 {
            instr::sleep(1_000_000);
        }
        // Relaxed: the acquire covers the first word, and the second passes no data.
        let is_set = |offset| self.shared_with_host(offset).read::<Relaxed>() != 0;
        if is_set(offset_of!(Mailbox, unattended)) {
            within(TIME_TO_PRINT, || is_set(offset_of!(Mailbox, printed)));
        }
        instr::trap()
    }

    /// Ends the caller, or if `trap`, the launch. The report has been claimed.
    fn end(self, trap: bool) -> ! {
        if trap { self.trap() } else { instr::exit() }
    }

    fn put<T: bytemuck::Pod>(self, offset: usize, value: T) {
        // SAFETY: a field of the mailbox that this thread alone writes.
        unsafe {
            instr::write::<T, GlobalSpace, Plain>(self.0 + offset as u64, align_of::<T>(), value);
        }
    }

    fn put_text(self, offset: usize, text: &str) {
        self.put(offset + offset_of!(Text, len), text.len() as u32);
        for (index, byte) in text.bytes().skip(text.len().saturating_sub(Text::ROOM)).enumerate() {
            self.put(offset + offset_of!(Text, tail) + index, byte);
        }
    }
}
