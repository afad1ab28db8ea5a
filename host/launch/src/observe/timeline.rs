//! A launch that records a timeline, and what it recorded.

use crate::{
    Args, Launcher, Result,
    backend::{Backend, BoundBuffer},
};
use gridsync_device::{
    __entry::BufferUse,
    abi::{Record, Tape},
};
use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    sync::Arc,
};

/// When each block of a launch was in each of the kernel's named spans, and in each wait across blocks. From
/// [`Launcher::trace`].
///
/// It displays as a short table. On the simulator the times only tell the order of events.
#[derive(Clone)]
pub struct Timeline {
    pub(super) spans: Vec<RecordedSpan>,
    pub(super) blocks: u32,
    pub(super) full_blocks: u32,
    pub(super) room: u32,
}

/// One span of a [`Timeline`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedSpan {
    /// The name that the kernel gave it, or that of the call which waited, as in `grid.sync`.
    pub name: Arc<str>,
    /// The source line where it began.
    pub line: u32,
    /// The rank of its block,
    pub block: u32,
    /// and of the warp that took the times.
    pub warp: u32,
    /// Whether it is a wait across blocks.
    pub is_wait: bool,
    /// Nanoseconds from the start of the launch's first span to the start of this one,
    pub start_ns: u64,
    /// and to its end.
    pub end_ns: u64,
    /// Which wait of the whole grid it is, if it is one.
    pub(super) round: Option<u32>,
}

impl<P: Copy + 'static> Launcher<P> {
    /// As [`launch`](Self::launch), for a `#[kernel(timeline)]`, and records up to `spans` spans and waits in each
    /// block, at 32 bytes each. Any more are dropped, which the timeline reports.
    pub fn trace(&self, args: impl Args<P>, spans: u32) -> Result<Timeline> {
        let launcher = self.recording()?;
        let (blocks, each) = (launcher.plan()?.blocks.count(), spans as usize + 1);
        let buffer = self.device.zeros::<Record>((blocks as usize).saturating_mul(each))?;
        let (address, element) = (buffer.region.address, size_of::<Record>());
        let (bytes, usage) = (buffer.len() * element, BufferUse::Global);
        let bound = BoundBuffer { argument: 0, name: "timeline", address, bytes, element, usage };
        let tape = Tape { address, spans: spans.into() };
        launcher.call_recording(args, tape, Some(bound))?.run()?;

        let mut timeline = Timeline { spans: Vec::new(), blocks, full_blocks: 0, room: spans };
        let mut names = Names(self.device.backend(), HashMap::new());
        for (block, records) in (0..).zip(buffer.to_vec()?.chunks(each)) {
            let (kept, overflow) = records.split_at(each - 1);
            timeline.full_blocks += u32::from(overflow[0].name != 0);
            // A span that never ended is left out.
            for record in kept.iter().filter(|record| record.times[1] != 0) {
                // SAFETY: only the library writes records, each once, and `launcher` keeps the module.
                let name = unsafe { names.of(record) }?;
                timeline.spans.push(RecordedSpan::new(name, block, record));
            }
        }
        let zero = timeline.spans.iter().map(|span| span.start_ns).min().unwrap_or(0);
        for span in &mut timeline.spans {
            (span.start_ns, span.end_ns) = (span.start_ns - zero, span.end_ns - zero);
        }
        Ok(timeline)
    }
}

/// The names that have been fetched from a device, by address and length.
struct Names<'a>(&'a dyn Backend, HashMap<(u64, u8), Arc<str>>);

impl Names<'_> {
    /// # Safety
    /// A kernel whose module is still loaded wrote the whole record.
    unsafe fn of(&mut self, record: &Record) -> Result<Arc<str>> {
        Ok(match self.1.entry((record.name, record.name_len)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let mut bytes = vec![0; record.name_len.into()];
                if !bytes.is_empty() {
                    // SAFETY: the caller's contract. The name is a `&'static str` of the kernel's.
                    unsafe { self.0.read_constant(record.name, &mut bytes) }?;
                }
                place.insert(String::from_utf8_lossy(&bytes).into()).clone()
            }
        })
    }
}

impl RecordedSpan {
    fn new(name: Arc<str>, block: u32, record: &Record) -> Self {
        let [start_ns, end_ns] = record.times;
        Self {
            name,
            line: record.line.into(),
            block,
            warp: u32::from(record.warp & !(Record::WAIT | Record::GRID)),
            is_wait: record.warp & Record::WAIT != 0,
            start_ns,
            end_ns: end_ns.max(start_ns),
            round: (record.warp & Record::GRID != 0).then_some(record.round),
        }
    }
}

impl Timeline {
    /// The spans: block by block, in the order in which they began.
    pub fn spans(&self) -> &[RecordedSpan] {
        &self.spans
    }

    /// Whether any block had more spans than there was room for, so that its last are missing.
    pub fn is_truncated(&self) -> bool {
        self.full_blocks > 0
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").field("spans", &self.spans.len()).finish_non_exhaustive()
    }
}
