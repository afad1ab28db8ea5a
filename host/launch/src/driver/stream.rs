//! The stream on which a device's work runs.

use super::{
    api::{self, Handle, Status},
    card::{Card, Owned},
};
use crate::{Error, Result, arguments::tracked::Keeper, backend::Marker};
use std::{sync::Arc, time::Duration};

pub(super) struct Stream {
    pub(super) handle: Handle,
    /// For a non-blocking stream, the event by which it waits for the default stream.
    bridge: Option<Owned>,
    /// Dropped before the card, as the stream lives in its context.
    pub(super) keeper: Option<Arc<Keeper>>,
    pub(super) card: Arc<Card>,
}

impl Stream {
    /// # Safety
    /// `handle` is null, or a stream that outlives the result.
    pub(super) unsafe fn adopt(
        card: Arc<Card>,
        handle: Handle,
        keeper: Option<Arc<Keeper>>,
    ) -> Result<Self> {
        let action = "use the stream";
        // SAFETY: the caller's contract. It writes one `unsigned`.
        let flags = || api::get(action, |flags| unsafe { api::cuStreamGetFlags(handle, flags) });
        let is_default = handle == Handle::NULL || handle == Handle::LEGACY;
        // SAFETY: as above. It writes one handle.
        let context =
            || api::get(action, |context| unsafe { api::cuStreamGetCtx(handle, context) });
        if !is_default && card.enter(context)? != card.context {
            let reason = "it belongs to another card, to a green context, or to another context than \
                          the card's primary one";
            return Err(Error::UnfitStream { reason });
        }
        let non_blocking = !is_default && card.enter(flags)? & api::STREAM_NON_BLOCKING != 0;
        let bridge = non_blocking.then(|| event(&card, api::EVENT_DISABLE_TIMING, action));
        Ok(Self { handle, bridge: bridge.transpose()?, keeper, card })
    }

    pub(super) fn wait(&self) -> Result<()> {
        // SAFETY: the stream outlives `self`.
        self.card.enter(|| unsafe { api::cuStreamSynchronize(self.handle) }.to("finish the launch"))
    }

    pub(super) fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream outlives `self`.
        self.card.enter(|| match unsafe { api::cuStreamQuery(self.handle) } {
            Status::NOT_READY => Ok(false),
            status => status.to("ask after the launch").map(|()| true),
        })
    }

    /// As [`Backend::mark`](crate::backend::Backend::mark).
    pub(super) fn mark(&self) -> Result<Option<Box<dyn Marker>>> {
        let action = "mark the stream";
        // SAFETY: the event and the stream are live, and the query writes one enum.
        self.card.enter(|| unsafe {
            let capture = api::get(action, |status| api::cuStreamIsCapturing(self.handle, status))?;
            if capture != api::STREAM_CAPTURE_STATUS_NONE {
                return Ok(None);
            }
            let event = event(&self.card, api::EVENT_DISABLE_TIMING, action)?;
            api::cuEventRecord(event.raw, self.handle).to(action)?;
            Ok(Some(Box::new(Recorded(event)) as _))
        })
    }

    /// Makes later work wait for what the default stream holds now. The host does not wait.
    pub(super) fn follow_default(&self) -> Result<()> {
        let Some(bridge) = &self.bridge else { return Ok(()) };
        let action = "wait for the default stream";
        // SAFETY: the event and the stream are live, and the query writes one enum.
        self.card.enter(|| unsafe {
            // Work that is being captured does not run now, and may not wait for work outside.
            let capture = api::get(action, |status| api::cuStreamIsCapturing(self.handle, status))?;
            if capture != api::STREAM_CAPTURE_STATUS_NONE {
                return Ok(());
            }
            api::cuEventRecord(bridge.raw, Handle::NULL).to(action)?;
            api::cuStreamWaitEvent(self.handle, bridge.raw, 0).to(action)
        })
    }

    /// The card's time for the work that `enqueue` puts on the stream.
    pub(super) fn time(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<Option<Duration>> {
        let action = "time the launch";
        let timer = || event(&self.card, api::EVENT_DEFAULT, action);
        let (start, end) = (timer()?, timer()?);
        // SAFETY: the events and the stream are live, and the last call writes one `float`.
        let milliseconds = self.card.enter(|| unsafe {
            api::cuEventRecord(start.raw, self.handle).to(action)?;
            enqueue()?;
            api::cuEventRecord(end.raw, self.handle).to(action)?;
            api::cuEventSynchronize(end.raw).to("finish the launch")?;
            api::get(action, |time| api::cuEventElapsedTime(time, start.raw, end.raw))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).ok())
    }
}

/// An event that has been recorded.
struct Recorded(Owned);

impl Marker for Recorded {
    fn is_passed(&self) -> bool {
        // SAFETY: the event is live.
        self.0.card.enter(|| unsafe { api::cuEventQuery(self.0.raw) }.to("ask after it")).is_ok()
    }
}

fn event(card: &Arc<Card>, flags: u32, action: &'static str) -> Result<Owned> {
    // SAFETY: writes one event, and this is how one is destroyed.
    unsafe {
        Owned::new(card, action, |event| api::cuEventCreate(event, flags), api::cuEventDestroy_v2)
    }
}
