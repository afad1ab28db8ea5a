//! What a [`Simulator`](crate::Simulator) has been told, and the defaults of the rest.

use super::card::Card;
use gridsync_device::__entry::BufferUse;
use gridsync_launch::{DeviceInfo, backend::BoundBuffer};

#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub(super) seed: u64,
    pub(super) card: Option<Card>,
    pub(super) resident_blocks: Option<u32>,
    pub(super) stack_bytes: Option<usize>,
    pub(super) step_limit: Option<u64>,
    pub(super) deadlines_pass: bool,
    pub(super) tolerates_stale_loads: bool,
    pub(super) expects_whole_outputs: bool,
}

/// The most steps that a launch may take.
pub(super) struct StepLimits {
    pub(super) in_all: u64,
    /// In a row, with no change to the kernel's own memory, and no thread's end.
    pub(super) without_work: u64,
}

impl Settings {
    const RESIDENT_BLOCKS: u32 = 4;

    /// With no card, it has the instructions and the shared memory of Hopper.
    pub(super) fn info(&self) -> DeviceInfo {
        let blocks = self.resident_blocks.unwrap_or(Self::RESIDENT_BLOCKS);
        self.card.map_or_else(|| DeviceInfo::simulated(blocks, 227 << 10), Card::info)
    }

    pub(super) fn resident_blocks(&self, threads: u32, shared: usize) -> u32 {
        let on_card = self.card.map(|card| card.resident_blocks(threads, shared));
        on_card.into_iter().chain(self.resident_blocks).min().unwrap_or(Self::RESIDENT_BLOCKS)
    }

    /// A card gives a thread up to 512 KiB. Large stacks spread over more page tables, so many threads
    /// get less.
    pub(super) fn stack_bytes(&self, threads: usize) -> usize {
        self.stack_bytes.unwrap_or(if threads <= 4096 { 1 << 20 } else { 256 << 10 })
    }

    /// The seconds of processor time for which a thread may run without a step.
    pub(super) fn silent_seconds(&self) -> u64 {
        self.step_limit.map_or(10, |steps| (steps / 10_000_000).max(1))
    }

    /// A solver may read its matrix 100,000 times, at a few steps an element, but it writes as it goes.
    pub(super) fn step_limits(&self, buffers: &[BoundBuffer]) -> StepLimits {
        let limit = |each_input: u64, each_other: u64| {
            let steps = buffers.iter().map(|buffer| {
                let each = if buffer.usage == BufferUse::Input { each_input } else { each_other };
                ((buffer.bytes / buffer.element) as u64).saturating_mul(each)
            });
            self.step_limit.unwrap_or(steps.fold(100_000_000, u64::saturating_add))
        };
        StepLimits { in_all: limit(1_000_000, 100_000), without_work: limit(100, 100) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_that_works_on_its_buffers_gets_more_steps() {
        let usage = BufferUse::Global;
        let buffer =
            BoundBuffer { argument: 1, name: "x", address: 0, bytes: 160_000, element: 8, usage };
        let input = BoundBuffer { bytes: 8000, usage: BufferUse::Input, ..buffer };
        let limits = |step_limit| {
            let limits =
                Settings { step_limit, ..Settings::default() }.step_limits(&[buffer, input]);
            (limits.in_all, limits.without_work)
        };
        assert_eq!(limits(None), (3_100_000_000, 102_100_000));
        assert_eq!(limits(Some(7)), (7, 7));
    }
}
