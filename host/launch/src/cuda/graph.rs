//! Launches recorded in a CUDA graph.

use super::{
    Lane,
    card::OnCard,
    driver::{self, Handle, Outcome},
};
use crate::{Result, backend::Recording};
use cust::stream::{Stream, StreamFlags};
use std::{ptr, sync::Arc};

pub(super) struct CudaGraph {
    runnable: OnCard<Runnable>,
    lane: Arc<Lane>,
}

struct Runnable(Handle);

impl Drop for Runnable {
    fn drop(&mut self) {
        // SAFETY: the handle is owned. The driver defers this while the graph runs.
        unsafe { driver::cuGraphExecDestroy(self.0) };
    }
}

impl CudaGraph {
    /// Records on a stream of its own, as the default stream cannot.
    pub(super) fn record(
        lane: &Arc<Lane>,
        enqueue: &mut dyn FnMut(Handle) -> Result<()>,
    ) -> Result<Self> {
        let runnable = OnCard::make(&lane.card, || {
            let action = "record a graph";
            let recorder = Stream::new(StreamFlags::NON_BLOCKING, None).to(action)?;
            let (stream, this_thread_only) = (recorder.as_inner().cast(), 1);
            let (mut graph, mut runnable) = (ptr::null_mut(), ptr::null_mut());
            // SAFETY: the stream outlives the capture, and the graph is destroyed once.
            unsafe {
                driver::cuStreamBeginCapture_v2(stream, this_thread_only).to(action)?;
                let recorded = enqueue(stream);
                let ended = driver::cuStreamEndCapture(stream, &mut graph).to(action);
                let made = recorded.and(ended).and_then(|()| {
                    driver::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).to(action)
                });
                if !graph.is_null() {
                    driver::cuGraphDestroy(graph);
                }
                made.map(|()| Runnable(runnable))
            }
        })?;
        Ok(Self { runnable, lane: lane.clone() })
    }
}

impl Recording for CudaGraph {
    unsafe fn enqueue(&self) -> Result<()> {
        // SAFETY: the caller's contract.
        let launch = || unsafe { driver::cuGraphLaunch(self.runnable.0, self.lane.stream()) };
        self.lane.card.enter(|| launch().to("launch the graph"))
    }
}
