//! The writing of a timeline. In an entry that records none the tape is a constant, and all this compiles to
//! nothing.
//!
//! A span's record is written when it begins, but for the time of its end. That is then one store, which takes no
//! branch, and so does not hold up the warps that record nothing.

use crate::{
    abi::{Awaited, Record, Tape, Wait},
    instr::{self, Arithmetic, GlobalSpace, GpuScope, Relaxed, Site, position},
    memory::{
        Atomic,
        scratch::{Flag, Scratch},
    },
};
use bytemuck::Zeroable;

/// A span that has begun.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopwatch {
    /// Whether the caller is the thread that records it,
    records: bool,
    /// and if so, where.
    address: u64,
}

/// Every thread calls it at the top of the entry.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn rewind(tape: Tape) {
    if tape.address != 0 {
        if position::thread() == 0 {
            // Relaxed: the barrier orders it before every add.
            Scratch::again().flag(Flag::Spans).write::<Relaxed>(0);
        }
        instr::block_barrier();
    }
}

/// Begins a span with the name and the line of `site`, if the caller `records`.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn begin_span(tape: Tape, records: bool, site: Site) -> Stopwatch {
    Stopwatch::begin(tape, records, site, Record::zeroed())
}

/// As [`begin_span`], for a wait across blocks.
#[cfg_attr(gpu, inline(always))]
pub(super) fn begin_wait(tape: Tape, records: bool, wait: Wait, site: Site) -> Stopwatch {
    let whole = if matches!(wait.awaited, Awaited::Grid) { Record::GRID } else { 0 };
    let record = Record { warp: Record::WAIT | whole, round: wait.round, ..Record::zeroed() };
    Stopwatch::begin(tape, records, site, record)
}

#[cfg_attr(gpu, inlined)]
impl Stopwatch {
    /// One that records nothing.
    pub(crate) const OFF: Self = Self { records: false, address: 0 };

    fn begin(tape: Tape, records: bool, site: Site, record: Record) -> Self {
        let records = records & (tape.address != 0);
        Self { records, address: if records { Self::write(tape, site, record) } else { 0 } }
    }

    /// Gives the record's address.
    fn write(tape: Tape, site: Site, record: Record) -> u64 {
        // Relaxed: a number only has to be unique.
        let counter = Scratch::again().flag(Flag::Spans).of_one_lane();
        let number = counter.fetch::<Relaxed>(Arithmetic::Add, 1).min(tape.spans as u32);
        // Opaque, so that what follows from them takes no registers between one span and the next.
        let [thread, block] = [position::thread(), position::block()].map(instr::opaque);
        let address = tape.address + 32 * (u64::from(block) * (tape.spans + 1) + u64::from(number));
        let [head, _]: [[u64; 2]; 2] = bytemuck::must_cast(Record {
            name: site.what.as_ptr() as u64,
            name_len: site.what.len().min(u8::MAX.into()) as u8,
            warp: record.warp | (thread / 32) as u8,
            line: site.location.line().min(u16::MAX.into()) as u16,
            ..record
        });
        // SAFETY: within the block's part of the tape. Several threads may write its last record, all
        // atomically. Relaxed: the host reads after the launch has ended.
        unsafe {
            instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address, 8, head);
            // The clock is read last, for the reason that `Scratch::pass_barrier` gives.
            Atomic::<u64>::at(address + 16).write::<Relaxed>(instr::timestamp());
        }
        address
    }

    pub(crate) fn end(self) {
        if self.records {
            Scratch::again().pass_barrier();
            self.end_after_load();
        }
    }

    /// As [`end`](Self::end), where the caller has used memory since its last block barrier.
    pub(crate) fn end_after_load(self) {
        if self.records {
            // SAFETY: as in `write`.
            unsafe { Atomic::<u64>::at(self.address + 24) }.write::<Relaxed>(instr::timestamp());
        }
    }
}
