//! The writing of a timeline. In an entry that records none the tape is a constant, and all this compiles to
//! nothing.

use crate::{
    abi::{Awaited, Record, Tape, Wait},
    instr::{self, Arithmetic, GlobalSpace, GpuScope, Relaxed, Site, position},
    memory::scratch::{Flag, Scratch},
};
use bytemuck::Zeroable;

/// A span that has begun.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopwatch {
    tape: Tape,
    /// Whether the caller is the thread that records it.
    records: bool,
    /// Its place among the block's.
    number: u32,
    record: Record,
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
    let mut watch = Stopwatch { tape, records: records & (tape.address != 0), ..Stopwatch::OFF };
    watch.record = Record {
        name: site.what.as_ptr() as u64,
        name_len: site.what.len().min(u8::MAX.into()) as u8,
        line: site.location.line().min(u16::MAX.into()) as u16,
        ..Record::zeroed()
    };
    if watch.records {
        watch.record.times[0] = instr::timestamp();
        // Relaxed: a number only has to be unique. It is drawn now, so that `end` need not wait for it.
        watch.number =
            Scratch::again().flag(Flag::Spans).of_one_lane().fetch::<Relaxed>(Arithmetic::Add, 1);
    }
    watch
}

/// As [`begin_span`], for a wait across blocks.
#[cfg_attr(gpu, inline(always))]
pub(super) fn begin_wait(tape: Tape, records: bool, wait: Wait, site: Site) -> Stopwatch {
    let mut watch = begin_span(tape, records, site);
    let whole = if matches!(wait.awaited, Awaited::Grid) { Record::GRID } else { 0 };
    (watch.record.warp, watch.record.round) = (Record::WAIT | whole, wait.round);
    watch
}

impl Stopwatch {
    /// One that records nothing.
    pub(crate) const OFF: Self = Self {
        tape: Tape::NONE,
        records: false,
        number: 0,
        record: Record { name: 0, name_len: 0, warp: 0, line: 0, round: 0, times: [0; 2] },
    };

    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn end(self) {
        let Self { tape, records, number, mut record } = self;
        if records {
            record.times[1] = instr::timestamp();
            // Opaque, so that what follows from them takes no registers between one span's end and the next.
            let [thread, block, number] =
                [position::thread(), position::block(), number].map(instr::opaque);
            record.warp |= (thread / 32) as u8;
            let first = tape.address + u64::from(block) * (tape.spans + 1) * 32;
            let address = first + 32 * u64::from(number.min(tape.spans as u32));
            let [head, tail]: [[u64; 2]; 2] = bytemuck::must_cast(record);
            // SAFETY: within the block's part of the tape. Several threads may write its last record, all
            // atomically. Relaxed: the host reads after the launch has ended.
            unsafe {
                instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address, 8, head);
                instr::store_vector::<GlobalSpace, Relaxed, GpuScope>(address + 16, 8, tail);
            }
        }
    }
}
