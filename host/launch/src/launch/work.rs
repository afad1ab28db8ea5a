//! A launch or a graph, with its types and borrows erased.

use crate::{
    Plan, Result,
    arguments::tracked::{Moment, Tracked},
    backend::{Backend, BoundBuffer, Function, Job, Memory, Params, Recording},
};
use gridsync_device::{Launch, abi::UNATTENDED};
use std::{
    ffi::c_void,
    sync::{Arc, OnceLock},
};

/// Whether anything waits for queued work, and so is sure to report its failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A failure keeps the context, and [`Device::finish`](crate::Device::finish) gives it.
    Awaited,
    /// A failure is printed, and traps.
    Unattended,
}

pub(crate) struct Work {
    kind: Kind,
    /// Whether an argument of any of its launches may have a copy or a fill pending on the default stream.
    foreign: bool,
    /// The arguments whose owners are told each time that it is queued.
    tracked: Vec<Tracked>,
    /// Whether it has a buffer that is neither one of those nor its own.
    #[cfg_attr(not(feature = "cudarc"), allow(dead_code))]
    pub(crate) borrows_untracked: bool,
}

enum Kind {
    Launch(Box<Ready>),
    /// A kernel's parameters say its [`Attendance`], so there is a recording for each, made when it is first needed.
    Graph {
        recordings: [OnceLock<Option<Box<dyn Recording>>>; 2],
        parts: Vec<Arc<Work>>,
    },
}

pub(crate) struct Ready {
    pub(crate) function: Arc<dyn Function>,
    pub(crate) plan: Plan,
    pub(crate) launch: Launch,
    pub(crate) params: Box<dyn Params + Send + Sync>,
    pub(crate) buffers: Vec<BoundBuffer>,
    pub(crate) owned: Vec<Box<dyn Memory>>,
}

impl Work {
    pub(crate) fn launch(ready: Ready, foreign: bool, tracked: Vec<Tracked>) -> Self {
        let borrows_untracked = ready.buffers.len() > tracked.len() + ready.owned.len();
        Self { kind: Kind::Launch(Box::new(ready)), foreign, tracked, borrows_untracked }
    }

    pub(crate) fn graph(backend: &dyn Backend, parts: Vec<Arc<Self>>) -> Result<Self> {
        let foreign = parts.iter().any(|part| part.foreign);
        let tracked = parts.iter().flat_map(|part| &part.tracked).copied().collect();
        let borrows_untracked = parts.iter().any(|part| part.borrows_untracked);
        let awaited = Self::record(backend, &parts, Attendance::Awaited)?;
        let kind = Kind::Graph { recordings: [awaited.into(), OnceLock::new()], parts };
        Ok(Self { kind, foreign, tracked, borrows_untracked })
    }

    fn record(
        backend: &dyn Backend,
        parts: &[Arc<Self>],
        attendance: Attendance,
    ) -> Result<Option<Box<dyn Recording>>> {
        let mut launches = Vec::new();
        parts.iter().for_each(|part| part.list(&mut launches));
        let record = |may_overlap: fn(&Plan) -> bool| {
            backend.record(&mut |stream| {
                launches.iter().try_for_each(|ready| {
                    let overlapping = ready.plan.overlapping && may_overlap(&ready.plan);
                    // SAFETY: only recorded.
                    unsafe { ready.enqueue(stream, Plan { overlapping, ..ready.plan }, attendance) }
                })
            })
        };
        // A driver that refuses an overlap spoils the whole recording, so start again with fewer.
        let mut recording = record(|_| true);
        if launches.iter().any(|ready| ready.plan.overlapping) {
            recording = recording.or_else(|_| record(|plan| !plan.cooperative));
            recording = recording.or_else(|_| record(|_| false));
        }
        recording
    }

    /// Appends its launches, in order.
    fn list<'a>(&'a self, launches: &mut Vec<&'a Ready>) {
        match &self.kind {
            Kind::Launch(ready) => launches.push(ready),
            Kind::Graph { parts, .. } => parts.iter().for_each(|part| part.list(launches)),
        }
    }

    /// Puts it on the device's stream.
    ///
    /// # Safety
    /// It was made for this device, whose turn the caller holds. Its buffers are still borrowed, and
    /// stay valid until it has ended.
    pub(crate) unsafe fn submit(
        &self,
        backend: &dyn Backend,
        attendance: Attendance,
    ) -> Result<()> {
        if self.foreign {
            backend.follow_default_stream()?;
        }
        // SAFETY: the caller's contract.
        unsafe {
            self.note(backend, Moment::Before)?;
            self.enqueue(backend, backend.stream(), attendance)
        }
    }

    /// Tells the owners of its tracked buffers of a use on the device's stream.
    ///
    /// # Safety
    /// It was made for this device, and its buffers are still borrowed.
    pub(crate) unsafe fn note(&self, backend: &dyn Backend, moment: Moment) -> Result<()> {
        self.tracked.iter().zip(backend.keeper().into_iter().cycle()).try_for_each(
            |(it, stream)| {
                // SAFETY: the borrows last, and the launcher has checked that the stream is of the owner's family.
                unsafe { (it.note)(it.owner, stream, moment) }
            },
        )
    }

    /// Whether the owners of all its tracked buffers can make every later use wait for it.
    #[cfg(feature = "cudarc")]
    pub(crate) fn holds_back_later_uses(&self) -> bool {
        self.tracked.iter().all(|tracked| tracked.holds_back)
    }

    /// # Safety
    /// As for [`submit`](Self::submit). The stream orders it with the device's other work, and the buffers stay valid until it has ended.
    pub(crate) unsafe fn enqueue(
        &self,
        backend: &dyn Backend,
        stream: *mut c_void,
        attendance: Attendance,
    ) -> Result<()> {
        let (recording, parts) = match &self.kind {
            // SAFETY: the caller's contract.
            Kind::Launch(ready) => return unsafe { ready.enqueue(stream, ready.plan, attendance) },
            Kind::Graph { recordings, parts } => (&recordings[attendance as usize], parts),
        };
        let recording = match recording.get() {
            Some(made) => made,
            None => {
                let new = Self::record(backend, parts, attendance)?;
                recording.get_or_init(|| new)
            }
        };
        // SAFETY: the caller's contract.
        unsafe {
            match recording {
                Some(graph) => graph.enqueue(stream),
                None => parts.iter().try_for_each(|part| part.enqueue(backend, stream, attendance)),
            }
        }
    }
}

impl Ready {
    /// # Safety
    /// The stream is recording, or orders the launch with the device's other work while the buffers stay
    /// valid.
    unsafe fn enqueue(
        &self,
        stream: *mut c_void,
        plan: Plan,
        attendance: Attendance,
    ) -> Result<()> {
        let Self { function, launch, params, buffers, .. } = self;
        let unattended = if attendance == Attendance::Unattended { UNATTENDED } else { 0 };
        let launch = Launch { must_trap: launch.must_trap | unattended, ..*launch };
        // SAFETY: the parameters were typed by their kernel, and the caller keeps the buffers.
        unsafe { function.enqueue(&Job { stream, plan, launch, params: &**params, buffers }) }
    }
}
