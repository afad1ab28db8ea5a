//! The description of a card or a simulator.

/// What a [`Device`](crate::Device) is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The card's name, or "simulator".
    pub name: String,
    /// The card's number among those visible, or `None` for a simulator.
    pub ordinal: Option<u32>,
    /// The architecture: 90 is sm_90. For a card, the variable `GRIDSYNC_MAX_ARCH` can lower it.
    pub architecture: u32,
    /// The number of multiprocessors.
    pub multiprocessors: u32,
    /// The most bytes of shared memory in a block, static and dynamic together.
    pub shared_per_block: usize,
    /// The bytes of device memory, or `None` for a simulator.
    pub memory: Option<usize>,
    /// The most bytes that its memory can move in a second, or `None` if that is not known.
    pub memory_bandwidth: Option<u64>,
    /// Whether the driver ends a kernel that runs for more than a few seconds, as it does on a card that
    /// drives a display. The process cannot use the card after that.
    pub watchdog: bool,
}

impl DeviceInfo {
    /// Describes a simulator.
    #[doc(hidden)]
    pub fn simulated(multiprocessors: u32, shared_per_block: usize) -> Self {
        let name = "simulator".into();
        Self {
            name,
            ordinal: None,
            architecture: 90,
            multiprocessors,
            shared_per_block,
            memory: None,
            memory_bandwidth: None,
            watchdog: false,
        }
    }

    /// Whether this is a simulator rather than a card.
    pub fn is_simulator(&self) -> bool {
        self.ordinal.is_none()
    }
}
