//! A workspace for each of the caller's streams, and for each graph that it captures.
//!
//! Kernels synchronise through their device's workspace, so two that may run at once must not share one. Each
//! stream therefore gets a *lane*: a `Device` whose launches go to that stream. A graph can be replayed on any
//! stream, so each stream of each capture gets another, which serves again when the graph is destroyed.

use crate::{
    driver::{Entered, Event, Handle, Stream},
    waiting::{Outcome, Signals},
};
use gridsync_bridge::Failure;
use gridsync_launch::{Buffer, Call, Device, Module, Ptx, RawBuffer, Result};
use gridsync_ops::Ops;
use std::{
    collections::{HashMap, hash_map::Entry},
    ptr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// The most streams of a card that keep a lane. PyTorch hands out 32 in turn.
const STREAMS: usize = 40;

/// Whose a lane is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Stream(u64),
    Graph {
        capture: u64,
        stream: Handle,
    },
    /// Work that runs on the lane's own stream.
    Itself,
}

pub(crate) struct Lane {
    pub(crate) card: u32,
    pub(crate) device: Device,
    ended: Event,
    /// Held from a launch until its outcome is read, so that an error reaches its own caller.
    pub(crate) kit: Mutex<Kit>,
    /// A graph that uses the lane holds another reference.
    token: Arc<()>,
}

/// What launches need of a device. Nothing in it is dropped, as they may still be queued.
pub(crate) struct Kit {
    device: Device,
    /// By the multiprocessors that they leave free.
    ops: HashMap<u32, Ops>,
    /// By the address of their PTX too.
    modules: HashMap<(usize, u32), Module>,
    /// Each at least twice as long as the one before.
    scratch: Vec<Buffer<u64>>,
}

impl Kit {
    pub(crate) fn new(device: Device) -> Self {
        Self { device, ops: HashMap::new(), modules: HashMap::new(), scratch: Vec::new() }
    }

    pub(crate) fn ops(&mut self, free: u32) -> gridsync_ops::Result<Ops> {
        Ok(match self.ops.entry(free) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Ops::new(&self.device.leaving_free(free)?)?).clone(),
        })
    }

    pub(crate) fn module(&mut self, ptx: &'static Ptx, free: u32) -> Result<&Module> {
        Ok(match self.modules.entry((ptr::from_ref(ptx) as usize, free)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.device.leaving_free(free)?.load(ptx)?),
        })
    }

    /// Working memory of `len` elements, for the next launch.
    pub(crate) fn scratch<T: gridsync_device::Pod>(&mut self, len: usize) -> Result<RawBuffer<T>> {
        const { assert!(align_of::<T>() <= 8) };
        let words = (len * size_of::<T>()).div_ceil(8);
        if self.scratch.last().is_none_or(|last| last.len() < words) {
            self.scratch.push(self.device.zeros(words.next_power_of_two().max(512))?);
        }
        let address = self.scratch[self.scratch.len() - 1].address();
        // SAFETY: it lives as long as the device's launches, which run one at a time.
        Ok(unsafe { RawBuffer::new(address, len) })
    }
}

/// Every lane. They are never dropped.
static LANES: Mutex<Vec<(Owner, Arc<Lane>)>> = Mutex::new(Vec::new());

fn lanes() -> MutexGuard<'static, Vec<(Owner, Arc<Lane>)>> {
    LANES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lane {
    pub(crate) fn all() -> Vec<Arc<Self>> {
        lanes().iter().map(|(_, lane)| lane.clone()).collect()
    }

    /// The lane of this owner.
    pub(crate) fn of(entered: &Entered, owner: Owner) -> Result<Arc<Self>> {
        let (mut lanes, card) = (lanes(), entered.card);
        if let Some((_, lane)) = lanes.iter().find(|it| it.0 == owner && it.1.card == card) {
            return Ok(lane.clone());
        }
        // No thread can take hold of a lane while the list is locked.
        let unheld = |lane: &Arc<Self>| {
            lane.card == card && Arc::strong_count(lane) == 1 && !lane.device.has_failed()
        };
        let is_stream =
            |it: &(Owner, Arc<Self>)| matches!(it.0, Owner::Stream(_)) && it.1.card == card;
        let mut spare = lanes.iter().position(|(owner, lane)| {
            matches!(owner, Owner::Graph { .. })
                && Arc::strong_count(&lane.token) == 1
                && unheld(lane)
        });
        let crowded = lanes.iter().filter(|it| is_stream(it)).count() >= STREAMS;
        if spare.is_none() && crowded && matches!(owner, Owner::Stream(_)) {
            // The oldest stream may have been destroyed, so it cannot be asked whether its work has ended.
            entered.synchronize()?;
            spare = lanes.iter().position(|it| is_stream(it) && unheld(&it.1));
        }
        let lane = match spare {
            Some(index) => lanes.remove(index).1,
            None => Arc::new(Self::new(entered)?),
        };
        lanes.push((owner, lane.clone()));
        Ok(lane)
    }

    fn new(entered: &Entered) -> Result<Self> {
        let card = entered.card;
        // SAFETY: the stream is of the primary context, and lives for good.
        let device = unsafe { Device::gpu_on_raw_stream(card, entered.new_stream()? as _) }?;
        let (ended, kit) = (entered.new_event()?, Mutex::new(Kit::new(device.clone())));
        Ok(Self { card, device, ended, kit, token: Arc::new(()) })
    }

    /// Waits for what the stream holds, and gives the first failure in it. Ctrl-C cancels it. The caller holds
    /// the kit.
    fn finish(&self, stream: Stream<'_>, signals: &mut Signals) -> Result<()> {
        let waited = stream.record(&self.ended).and_then(|()| {
            signals.until(|interrupted| {
                if interrupted {
                    self.device.cancel();
                }
                self.ended.has_passed().then_some(())
            });
            self.ended.synchronize()
        });
        self.device.finish().and(waited)
    }
}

/// Takes a call that is ready, and queues or runs it.
pub(crate) type Run<'a> = &'a mut dyn FnMut(Call<'_>) -> Result<()>;

/// Queues on `stream` the call that `make` passes on, and if `wait` and the stream is not being captured, waits.
///
/// # Safety
/// The call's buffers stay valid until it has ended, and only work that the stream orders with it uses them.
pub(crate) unsafe fn launch(
    stream: Stream<'_>,
    wait: bool,
    signals: &mut Signals,
    make: impl FnOnce(&mut Kit, Run<'_>) -> Outcome,
) -> Outcome {
    let capture = stream.capture()?;
    let owner = match capture {
        Some(capture) => Owner::Graph { capture: capture.id, stream: stream.handle },
        None => Owner::Stream(stream.id()?),
    };
    let lane = Lane::of(stream.entered, owner)?;
    let mut kit = signals.lock(&lane.kit)?;
    match capture {
        Some(capture) if Arc::strong_count(&lane.token) == 1 => {
            stream.tie(capture, lane.token.clone())?
        }
        None if lane.device.has_failed() => lane.finish(stream, signals).map_err(|error| {
            let Failure { class, message } = error.into();
            Failure {
                class,
                message: format!("an earlier launch on this stream failed: {message}"),
            }
        })?,
        _ => {}
    }
    // SAFETY: the caller's contract. All of the lane's launches go to this stream, its kit keeps their code and
    // scratch, and its device is waited for only after the stream.
    make(&mut kit, &mut |call| unsafe { call.enqueue_on(stream.handle as _) })?;
    if wait && capture.is_none() {
        lane.finish(stream, signals)?;
    }
    Ok(())
}
