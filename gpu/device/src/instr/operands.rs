//! What instructions take, besides addresses and values.

use core::ops::Range;

/// A shared array of the library's that a kernel has at most one of. It has a name in the module, so
/// may be declared after a branch.
#[derive(Clone, Copy)]
pub(crate) enum Sole {
    ClusterTotals,
    PipelineBarriers,
    PipelineLabels,
}

impl Sole {
    pub(crate) const fn bytes(self) -> usize {
        match self {
            Self::ClusterTotals => 512,
            Self::PipelineBarriers => 128,
            Self::PipelineLabels => 64,
        }
    }
}

/// A line of the kernel's source, and the name of the library call made there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// The call, as in `grid.sync`.
    pub what: &'static str,
    /// Where it was made.
    pub location: &'static core::panic::Location<'static>,
}

impl Site {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn here(what: &'static str) -> Self {
        Self { what, location: core::panic::Location::caller() }
    }
}

/// A read-only special register. The index is the axis: 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `%tid`
    Thread(usize),
    /// `%ntid`
    Threads(usize),
    /// `%ctaid`
    Block(usize),
    /// `%nctaid`
    Blocks(usize),
    /// `%cluster_ctarank`
    ClusterRank,
    /// `%cluster_nctarank`
    ClusterBlocks,
    /// `%dynamic_smem_size`
    DynamicSharedBytes,
}

/// The type that an atomic or warp instruction computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the primitive of that name")]
pub enum Number {
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Number {
    /// Its size in bytes.
    #[inline(always)]
    pub const fn bytes(self) -> usize {
        match self {
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

/// Arithmetic that memory and warps do in one instruction. All but `Add` take integers only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Wrapping, for integers.
    Add,
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// The bits set in both.
    And,
    /// The bits set in either.
    Or,
    /// The bits set in just one.
    Xor,
}

/// What a read-modify-write does with its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Combines it with the old value.
    Combine(Arithmetic),
    /// Stores it.
    Exchange,
    /// Stores it if the old value has these bits.
    CompareExchange(u64),
}

/// An instruction that the named lanes of a warp execute together.
#[cfg(not(gpu))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// The value of this lane.
    From(u32),
    /// The value of the lane `distance` above, or the caller's own if that is past `last`.
    Down {
        /// Lanes to the source.
        distance: u32,
        /// The highest lane that is read.
        last: u32,
    },
    /// A bit for each lane whose value is not zero.
    Ballot,
    /// A bit for each lane whose value is the caller's.
    Match,
    /// The meeting of a [`Machine::pool`](super::host::Machine::pool).
    Pool,
    /// `redux.sync` on 32-bit integers. Needs sm_80.
    Reduce(Arithmetic, Number),
    /// `bar.warp.sync`, the only one of these that orders memory.
    Sync,
}

/// The threads that take part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the caller's scope of that name")]
pub enum Among {
    Lanes { mask: u32 },
    Warp,
    Warps { first: u32, count: u32 },
    Block,
    Cluster,
    Blocks { first: u32, count: u32 },
    Grid,
    Crews,
    Roster,
}

/// What a thread does with its share of a buffer that is dealt to all the threads of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShareUse {
    /// Reads it all, as the others must theirs.
    Reads,
    /// Writes it all, as the others must theirs.
    Writes,
}

/// The memory that a call promises to order, whatever barriers and fences it has. The weakest promise is the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Orders {
    /// All that its instructions do, as in the kernel's own code.
    #[default]
    AsWritten,
    /// What its barriers do within each block, and nothing between blocks.
    EachBlock,
    /// None.
    #[cfg(not(gpu))]
    Nothing,
}

/// What a thread does with a vector that passes between blocks, or with memory that it lends to the library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing {
    /// Sends this element of its scope's all-gather.
    Sends(usize),
    /// Ends its sends, and receives together with its block or crew.
    Receives {
        /// The elements that threads send one by one,
        len: usize,
        /// and those of them that it takes.
        wanted: Range<usize>,
        /// The bytes of shared memory that it fills.
        into: Range<u64>,
        /// The threads of the whole scope.
        of: u32,
    },
    /// Has received this part of its `vector`, and the rest is unspecified.
    Keeps {
        /// The bytes of shared memory.
        vector: Range<u64>,
        /// Those of them that hold a result.
        part: Range<u64>,
    },
    /// Must not touch these bytes of shared memory, until it next says so.
    Avoids(Range<u64>),
    /// Takes an empty slot of a pipeline, with the rest of its warp.
    Acquires {
        /// The bytes of shared memory.
        slot: Range<u64>,
        /// Differs from that of the last slot, unless that was dropped.
        number: u32,
    },
    /// Makes a call of an `OnChip`.
    Holds {
        /// The address of its output.
        output: u64,
        /// The bytes of shared memory that it has been given.
        room: Range<u64>,
    },
    /// Uses a channel.
    OnChannel(ChannelEnd, ChannelUse),
}

/// A channel, as one block has it. Blocks are so many from a rank, round the end of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelEnd {
    /// Its place among the launch's channels.
    pub number: u32,
    /// Its elements.
    pub len: u32,
    /// The blocks that may take what this one sends.
    pub readers: (u32, u32),
    /// In a channel of sums, the blocks that give terms.
    pub senders: Option<(u32, u32)>,
    /// The block's threads from this rank on use it.
    pub first_thread: u32,
}

/// What a thread does with a channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChannelUse {
    /// Sends this element, or a term of it.
    Puts(usize),
    /// Ends a round of sends, with its block.
    HasSent,
    /// Waits for this element, of those that it takes alone.
    Wants(usize),
    /// Waits for these elements with its block, which fills these bytes of shared memory.
    Fills(Range<usize>, Range<u64>),
    /// Ends a round of receiving, with its block.
    HasReceived,
}
