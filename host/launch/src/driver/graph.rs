//! Launches recorded in a CUDA graph.

use super::{
    api::{self, Handle},
    card::{Card, Owned},
};
use crate::{Result, backend::Recording};
use std::{ffi::c_void, sync::Arc};

/// A graph that is ready to run. The driver defers its destruction while it runs.
pub(super) struct Graph(Owned);

impl Graph {
    /// Records on a stream of its own, as the default stream cannot. That stream is non-blocking, as
    /// otherwise any thread's use of the default stream would spoil the recording.
    pub(super) fn record(
        card: &Arc<Card>,
        enqueue: &mut dyn FnMut(*mut c_void) -> Result<()>,
    ) -> Result<Self> {
        let action = "record a graph";
        // SAFETY: the stream outlives the capture, and each object is destroyed once, as its kind is.
        card.enter(|| unsafe {
            let create = |stream| api::cuStreamCreate(stream, api::STREAM_NON_BLOCKING);
            let stream: Owned = Owned::new(card, action, create, api::cuStreamDestroy_v2)?;
            api::cuStreamBeginCapture_v2(stream.raw, api::STREAM_CAPTURE_MODE_THREAD_LOCAL)
                .to(action)?;
            let recorded = enqueue(stream.raw.0);
            let end = |graph: *mut Handle| api::cuStreamEndCapture(stream.raw, graph);
            let graph = recorded.and(Owned::new(card, action, end, api::cuGraphDestroy))?;
            let instantiate = |runnable| api::cuGraphInstantiateWithFlags(runnable, graph.raw, 0);
            Owned::new(card, action, instantiate, api::cuGraphExecDestroy).map(Self)
        })
    }
}

impl Recording for Graph {
    unsafe fn enqueue(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller's contract.
        let launch = || unsafe { api::cuGraphLaunch(self.0.raw, Handle(stream)) };
        self.0.card.enter(|| launch().to("launch the graph"))
    }
}
