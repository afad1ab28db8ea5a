//! The shape of a launch, and the checks on it. All pure functions.

use crate::DeviceInfo;
use gridsync_device::abi::MAX_BLOCKS;
use std::fmt;

/// An extent along x, y and z. Made from a number, a pair or a triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim(pub [u32; 3]);

impl Dim {
    /// The product of the three, or `u32::MAX` if that is larger.
    pub fn count(self) -> u32 {
        self.0.into_iter().fold(1, u32::saturating_mul)
    }

    fn within(self, limits: [u32; 3]) -> bool {
        self.0.iter().zip(limits).all(|(extent, limit)| (1..=limit).contains(extent))
    }
}

impl From<u32> for Dim {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<(u32, u32)> for Dim {
    fn from((x, y): (u32, u32)) -> Self {
        Self([x, y, 1])
    }
}

impl From<(u32, u32, u32)> for Dim {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self([x, y, z])
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, z] => write!(f, "{x}×{y}×{z}"),
        }
    }
}

/// The shape that a launch will have, from [`Launcher::plan`](crate::Launcher::plan).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// Blocks in the grid.
    pub blocks: Dim,
    /// Threads in a block.
    pub threads: Dim,
    /// Blocks in a cluster, along x. 1 is no cluster.
    pub cluster: u32,
    /// Bytes of dynamic shared memory in a block.
    pub dynamic_shared: usize,
    /// The most such blocks that the device holds at once.
    pub resident_blocks: u32,
    /// Whether all the blocks are made resident together.
    pub cooperative: bool,
    /// Whether it asks to start before the previous kernel has ended: see
    /// [`Launcher::overlapping`](crate::Launcher::overlapping).
    pub overlapping: bool,
    /// The registers that each thread has. `None` on a simulator.
    pub registers: Option<u32>,
    /// Each thread's bytes of local memory: spilled registers, and arrays that are indexed at run time or
    /// whose address is taken. `None` on a simulator.
    pub local_bytes: Option<u32>,
}

/// Why a shape is refused. Each message continues "cannot launch `kernel` ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum PlanError {
    /// The blocks could not all be resident, so a barrier among them would never complete.
    #[error(
        "with {blocks} blocks of {threads} threads: at most {resident} fit on this {device} at \
         once ({}). Leave the grid size unset, or {}",
        spread(*resident, *multiprocessors),
        if device == "simulator" { "raise its `resident_blocks`" } else { "use smaller blocks" }
    )]
    TooManyBlocks { blocks: Dim, threads: Dim, resident: u32, multiprocessors: u32, device: String },
    /// The block is empty, or too large for the kernel.
    #[error(
        "with blocks of {threads} threads: its launch bounds and registers allow 1 to {most}, and \
         at most 64 along z"
    )]
    BlockSize { threads: Dim, most: u32 },
    /// The grid is empty, or too large to index.
    #[error(
        "with {blocks} blocks of {threads} threads: a grid has at least one block, at most 65,535 \
         along y and z, and fewer than 2^31 blocks and 2^32 threads in all"
    )]
    GridSize { blocks: Dim, threads: Dim },
    /// The block wants more shared memory than there is.
    #[error(
        "with {dynamic} bytes of dynamic shared memory: it has {fixed} static bytes, and a block \
         has at most {most} in all"
    )]
    SharedMemory { dynamic: usize, fixed: usize, most: usize },
    /// The device has no clusters of this size.
    #[error("in clusters of {cluster}: this device (sm_{architecture}) allows 1 to {most}")]
    ClusterSize { cluster: u32, most: u32, architecture: u32 },
    /// The grid is not a whole number of clusters.
    #[error(
        "with {blocks} blocks in clusters of {cluster}: the cluster size must divide the grid's x"
    )]
    PartialCluster { blocks: Dim, cluster: u32 },
}

fn spread(resident: u32, multiprocessors: u32) -> String {
    if resident % multiprocessors.max(1) == 0 {
        format!(
            "{} on each of {multiprocessors} multiprocessors",
            resident / multiprocessors.max(1)
        )
    } else {
        format!("on {multiprocessors} multiprocessors")
    }
}

/// How many blocks the caller wants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Blocks {
    Exactly(Dim),
    /// As many as fit, up to this.
    AtMost(u32),
}

/// What the caller asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(crate) blocks: Blocks,
    pub(crate) threads: Dim,
    pub(crate) cluster: u32,
    pub(crate) dynamic_shared: usize,
}

/// What the kernel and the device allow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits<'a> {
    pub(crate) device: &'a DeviceInfo,
    pub(crate) max_threads: u32,
    pub(crate) static_shared: usize,
    pub(crate) cooperative: bool,
}

impl Limits<'_> {
    /// How many of the `resident` blocks repay their start and their part in every wait. Beyond four on a multiprocessor,
    /// that takes twice as many threads.
    fn worthwhile(&self, resident: u32) -> u32 {
        let four = 4 * self.device.multiprocessors;
        if self.cooperative && resident < 2 * four { resident.min(four) } else { resident }
    }
}

impl Request {
    /// Checks one block. After this the device can be asked how many it holds.
    pub(crate) fn check_block(&self, limits: &Limits<'_>) -> Result<(), PlanError> {
        let (Self { threads, cluster, .. }, device) = (*self, limits.device);
        if !threads.within([1024, 1024, 64]) || threads.count() > limits.max_threads {
            return Err(PlanError::BlockSize { threads, most: limits.max_threads });
        }
        let (dynamic, fixed, most) =
            (self.dynamic_shared, limits.static_shared, device.shared_per_block);
        if dynamic.saturating_add(fixed) > most {
            return Err(PlanError::SharedMemory { dynamic, fixed, most });
        }
        let most = if device.architecture >= 90 { 8 } else { 1 };
        if !(1..=most).contains(&cluster) {
            return Err(PlanError::ClusterSize {
                cluster,
                most,
                architecture: device.architecture,
            });
        }
        Ok(())
    }

    /// Sizes and checks the grid, on a device that holds `resident` of these blocks.
    pub(crate) fn plan(&self, limits: &Limits<'_>, resident: u32) -> Result<Plan, PlanError> {
        let Self { threads, cluster, dynamic_shared, .. } = *self;
        let resident = resident.min(MAX_BLOCKS) / cluster * cluster;
        let blocks = match self.blocks {
            Blocks::Exactly(blocks) => blocks,
            Blocks::AtMost(0) => 0.into(),
            Blocks::AtMost(most) => {
                (most.min(limits.worthwhile(resident)) / cluster * cluster).max(cluster).into()
            }
        };
        let refuse_size = Err(PlanError::GridSize { blocks, threads });
        if blocks.count() == 0 {
            return refuse_size;
        }
        if blocks.0[0] % cluster != 0 {
            return Err(PlanError::PartialCluster { blocks, cluster });
        }
        if resident == 0 || (limits.cooperative && blocks.count() > resident) {
            let (multiprocessors, device) =
                (limits.device.multiprocessors, limits.device.name.clone());
            return Err(PlanError::TooManyBlocks {
                blocks,
                threads,
                resident,
                multiprocessors,
                device,
            });
        }
        let indexable =
            blocks.count() < 1 << 31 && blocks.count().checked_mul(threads.count()).is_some();
        if !indexable || !blocks.within([u32::MAX, 65_535, 65_535]) {
            return refuse_size;
        }
        let cooperative = limits.cooperative;
        Ok(Plan {
            blocks,
            threads,
            cluster,
            dynamic_shared,
            resident_blocks: resident,
            cooperative,
            overlapping: false,
            registers: None,
            local_bytes: None,
        })
    }
}

#[cfg(test)]
mod tests;
