//! What a launcher and a kernel agree on: the hidden first parameter, and the layout of the
//! workspace and the mailbox that it points to. Not a stable interface.

use bytemuck::{Pod, Zeroable};

/// Changes whenever anything in this file does, so that PTX from another release is refused.
pub const VERSION: u32 = 10;

/// The most blocks that the workspace has room for. No card holds this many at once.
pub const MAX_BLOCKS: u32 = 5760;

/// The most 32-bit words in a value that is reduced.
pub const MAX_WORDS: usize = 8;

/// The 32-bit words of shared memory that the library takes in each block.
pub const SCRATCH_WORDS: usize =
    (2 * 32 + 8 + 2 * GATHERERS as usize) * MAX_WORDS + 16 + 4 * BINS as usize;

/// The bins in which a large grid adds up a number from each block.
pub const BINS: u32 = 23;

/// The most warps of a block that poll in an all-reduce.
pub const GATHERERS: u32 = 8;

/// The first parameter of every kernel. The launcher fills it in; `Grid::new` takes it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    #[doc(hidden)]
    pub workspace: u64,
    #[doc(hidden)]
    pub mailbox: u64,
    /// How long one wait may last. `u64::MAX` never passes.
    #[doc(hidden)]
    pub deadline_ns: u64,
    #[doc(hidden)]
    pub method: Method,
    /// The reasons that a failure has to trap: any of [`COUNTS_THREADS`] and [`UNATTENDED`].
    #[doc(hidden)]
    pub must_trap: u64,
    #[doc(hidden)]
    pub timeline: Tape,
    /// The address of each [`Annex`] that the kernel uses.
    #[doc(hidden)]
    pub annexes: [u64; Annex::ALL.len()],
}

/// The kernel has a barrier with a count of threads. Such a barrier waits for ever for a warp that has ended, so a
/// thread that fails alone must trap.
pub const COUNTS_THREADS: u64 = 1;

/// The launcher does not wait for the launch. Only a trap tells whoever does that its output is wrong.
pub const UNATTENDED: u64 = 2;

/// A part of the workspace that few kernels use. It is allocated apart, for the first that does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annex {
    /// The buffers through which blocks exchange vectors.
    Vectors,
    /// Who stays in a roster, and the values of its all-reduce.
    Roster,
    /// The counted words in which blocks add up vectors.
    Sums,
    /// The rings of a launch's channels.
    Channels,
    /// The tables through which blocks exchange their totals.
    Tables,
}

impl Annex {
    /// Each, at the index that is its number.
    pub const ALL: [Self; 5] =
        [Self::Vectors, Self::Roster, Self::Sums, Self::Channels, Self::Tables];

    /// Its size.
    pub const fn bytes(self) -> usize {
        use workspace::{PLAIN_PER_SLOT, PLAIN_VECTORS, ROSTER_VALUES, VECTOR_SLOTS};
        match self {
            Self::Vectors => {
                PLAIN_VECTORS as usize + 2 * 4 * (PLAIN_PER_SLOT * VECTOR_SLOTS) as usize
            }
            Self::Roster => ROSTER_VALUES as usize + 2 * 4 * MAX_WORDS * MAX_BLOCKS as usize,
            Self::Sums => 4 << 20,
            Self::Channels => 32 << 20,
            Self::Tables => (2 * workspace::TILES * workspace::PAGE) as usize,
        }
    }

    /// Its first bytes that must be zero again after a failed launch. The rest is written before it is read.
    pub const fn lasting_bytes(self) -> usize {
        match self {
            Self::Vectors => workspace::PLAIN_VECTORS as usize,
            Self::Sums | Self::Tables => self.bytes(),
            Self::Roster | Self::Channels => 0,
        }
    }
}

/// Where a launch records its timeline. Each block has `spans` [`Record`]s, and then one more, which all
/// those that do not fit overwrite.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tape {
    /// Zero if nothing is recorded.
    pub address: u64,
    /// Below 2³².
    pub spans: u64,
}

impl Tape {
    /// Records nothing.
    pub const NONE: Self = Self { address: 0, spans: 0 };
}

/// One span of a timeline, or none if the time of its end is zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// The address of its name.
    pub name: u64,
    /// The name's length, or as much as fits.
    pub name_len: u8,
    /// The rank of the warp that recorded it, and any of the two flags below.
    pub warp: u8,
    /// Its source line, or the most that fits.
    pub line: u16,
    /// For a wait, its [`Wait::round`].
    pub round: u32,
    /// The card's clock when it began and ended, in nanoseconds.
    pub times: [u64; 2],
}

impl Record {
    /// It is a wait across blocks,
    pub const WAIT: u8 = 64;
    /// and one of the whole grid.
    pub const GRID: u8 = 128;
}

// SAFETY: integers alone, in `repr(C)`, each on a multiple of its size with no gap.
unsafe impl Zeroable for Record {}
// SAFETY: as above.
unsafe impl Pod for Record {}

/// The most bytes in a line that a kernel prints.
pub const LONGEST_LINE: usize = 255;

/// How a grid of one shape synchronises fastest. Any values that pass [`Method::suits`] are correct.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// The barrier spreads its arrivals over `1 << stripes_log2` counters,
    pub stripes_log2: u32,
    /// and its pollers over this many copies of them (a power of two).
    pub counter_copies: u32,
    /// Copies of the all-reduce table for one-word values (a power of two).
    pub table_copies: u32,
    /// Ordered tasks report in a ring of `1 << task_slots_log2` slots.
    pub task_slots_log2: u32,
    /// If not zero, the all-reduce of a value with at least this many words has two levels.
    pub relay_words: u32,
    /// The slots that each block brings to a tagged buffer for vectors: a multiple of 16.
    pub vector_slots: u32,
    /// If not zero, a sum of single numbers goes to bins.
    pub has_bins: u32,
    /// 2³² − 1 over the number of blocks. The launcher sets it in any method.
    pub reciprocal: u32,
    /// Cycles between a block's arrival and its first poll. A poll that comes too early fails, and
    /// also holds up the arrivals behind it in the L2 cache.
    pub barrier_delay: u32,
    /// The same, for an all-reduce.
    pub reduce_delay: u32,
    /// Cycles between a block's last send and its first poll, in an all-gather.
    pub gather_delay: u32,
    /// The same in the reduction of a vector, for the copies,
    pub fold_delay: u32,
    /// and for the results.
    pub result_delay: u32,
    /// The same, for counted words.
    pub count_delay: u32,
}

/// The fields in a method's [layout](Method::layout).
pub const LAYOUT: usize = 9;

impl Method {
    /// The fields that a kernel's form for one grid has as constants: all but the delays of rounds with a tag.
    #[inline(always)]
    pub fn layout(&mut self) -> [&mut u32; LAYOUT] {
        [
            &mut self.stripes_log2,
            &mut self.counter_copies,
            &mut self.table_copies,
            &mut self.task_slots_log2,
            &mut self.relay_words,
            &mut self.vector_slots,
            &mut self.has_bins,
            &mut self.reciprocal,
            &mut self.barrier_delay,
        ]
    }

    /// Whether the workspace has room for this method, and the block the threads to carry it out.
    pub fn suits(&self, blocks: u32, threads: u32) -> bool {
        let lanes = threads.min(32);
        let stripes = 1u32 << self.stripes_log2.min(31);
        let copies_fit = |copies: u32| copies.is_power_of_two() && copies <= lanes;
        copies_fit(self.counter_copies)
            && copies_fit(self.table_copies)
            && self.task_slots_log2 <= workspace::TASK_SLOTS_LOG2
            && self.vector_slots % 16 == 0
            && (16..=workspace::VECTOR_SLOTS / blocks.max(1)).contains(&self.vector_slots)
            && (self.has_bins == 0 || lanes == 32)
            && stripes <= lanes.min(blocks)
            && stripes * self.counter_copies <= workspace::STRIPED_COUNTERS
            && (stripes > 1 || self.counter_copies == 1)
            && (1..=MAX_WORDS as u32).all(|words| {
                let tiles = |columns| tiles_for(columns, words);
                let (whole, copies) = (tiles(blocks), self.copies_for(words));
                (copies * whole).max(whole + copies * tiles(whole)) <= workspace::TILES
            })
    }

    /// The copies of the all-reduce table for values of so many `words`. A wide one has several tiles, which spread the polls too.
    #[inline(always)]
    pub(crate) fn copies_for(self, words: u32) -> u32 {
        (self.table_copies / words.next_power_of_two()).max(1)
    }
}

/// The most columns in a cell of the all-reduce table: what one lane polls at once.
pub(crate) const LONGEST_CELL: usize = 4;

/// Those for values of so many `words`: a power of two. A wide value takes fewer, as a cell has at most [`MAX_WORDS`] slots.
#[inline(always)]
pub(crate) const fn cell_columns(words: u32) -> u32 {
    match words {
        1 => LONGEST_CELL as u32,
        2 => 2,
        _ => 1,
    }
}

/// The tiles that hold so many `columns` of them.
#[inline(always)]
pub(crate) const fn tiles_for(columns: u32, words: u32) -> u32 {
    columns.div_ceil(workspace::TILE * cell_columns(words))
}

/// Byte offsets in the workspace: device memory, all zero when new and after a failed launch.
pub mod workspace {
    use super::MAX_BLOCKS;

    /// Words that different blocks contend for stand this far apart.
    pub const SPACING: u64 = 256;
    /// `u32`: zero, or the [`Cause`](super::Cause) that ended a launch.
    pub const STATUS: u64 = 0;
    /// `u32`: the last tag of any round. The two words after it have the last of some groups.
    pub const TAG: u64 = 4;
    /// `u32`: the card's clock when a thread last showed that it is getting on.
    pub const PULSE: u64 = 16;
    /// `u32`: the barrier's counter. The word after it is the counter for clearing the tables.
    pub const COUNTER: u64 = SPACING;
    /// The counters of a striped barrier, `SPACING` apart. Each is one word of its stretch, chosen by the
    /// numbers of stripes and copies.
    pub const STRIPES: u64 = 2 * SPACING;
    /// How many of those there are.
    pub const STRIPED_COUNTERS: u32 = 32;
    /// For each block, two counters as at `COUNTER`, for a group that begins with that block.
    pub const GROUP_COUNTERS: u64 = STRIPES + STRIPED_COUNTERS as u64 * SPACING;
    /// From one block's to the next.
    pub const GROUP_SPACING: u64 = 24;
    /// 16 sets of `u64` bins. Half a page after each is a copy of what they all add up to.
    pub const BINS: u64 = GROUP_COUNTERS + MAX_BLOCKS as u64 * GROUP_SPACING;
    /// From one set to the next.
    pub const BIN_SPACING: u32 = PAGE + SPACING as u32;
    /// `u64`: a roster's arrivals and departures. This and the words below are zero between launches.
    pub const ROSTER: u64 = BINS + 16 * BIN_SPACING as u64;
    /// `u64`: the blocks that have used or dropped their `LastBlock`.
    pub const LAST_BLOCK: u64 = ROSTER + SPACING;
    /// `u64`: the same for `Tasks`.
    pub const TASKS_LEFT: u64 = LAST_BLOCK + SPACING;
    /// `u64`: the tickets drawn.
    pub const TICKETS: u64 = TASKS_LEFT + SPACING;
    /// The ring of `u32` slots in which tasks report.
    pub const TASK_SLOTS: u64 = TICKETS + SPACING;
    /// It has room for two to this power.
    pub const TASK_SLOTS_LOG2: u32 = 12;
    /// A `u32` for each of 256 multiprocessors. Its bit n is set if, of the pages 2n and 2n + 1 of the annex for vectors, the
    /// second is the nearer. Any bits are correct, and a failure leaves them.
    pub const NEAR_PAGES: u64 = TASK_SLOTS + (4 << TASK_SLOTS_LOG2);
    /// The same for the first 64 pages of the annex for channels, and for the next 64.
    pub const NEAR_CHANNEL_PAGES: [u64; 2] = [NEAR_PAGES + 4 * 256, NEAR_PAGES + 8 * 256];
    /// The same for the annex for tables.
    pub const NEAR_TABLE_PAGES: u64 = NEAR_PAGES + 12 * 256;
    /// The size of all that.
    pub const BYTES: usize = NEAR_TABLE_PAGES as usize + 4 * 256;

    /// The bytes that are at home on one side of the L2 cache. The next or the last so many are on the other.
    pub const PAGE: u32 = 4096;
    /// Atomics on neighbouring lines queue up. Lines this far apart are spread most evenly over the L2 cache.
    pub const PITCH: u32 = 1024;
    /// The cells in a tile of the all-reduce table: one for each lane of a warp.
    pub const TILE: u32 = 32;
    /// The tiles in the [annex](super::Annex) for tables, each of which takes two pages. The last are for a second level.
    pub const TILES: u32 = MAX_BLOCKS / TILE + 12;
    /// The `u64` slots in a tagged buffer of the [annex](super::Annex) for vectors. That begins with two such buffers for
    /// results, which are used in turn. Of every four pages, two are copies of a page of the first, and two of the second.
    pub const VECTOR_SLOTS: u32 = 5 << 15;
    /// After them: two more tagged buffers.
    pub const INBOX: u64 = 4 * 8 * VECTOR_SLOTS as u64;
    /// After them: two plain buffers, of `u32`.
    pub const PLAIN_VECTORS: u64 = INBOX + 2 * 8 * VECTOR_SLOTS as u64;
    /// The words in one for each slot of a tagged buffer.
    pub const PLAIN_PER_SLOT: u32 = 8;

    /// In the annex for a roster: for each block, a `u64` with the all-reduces that it stays for.
    pub const ROSTER_STAYS: u64 = 0;
    /// After them: two tables of `u32` for their values, used in turn. Each has a row for each word, and a column for
    /// each block.
    pub const ROSTER_VALUES: u64 = ROSTER_STAYS + 8 * MAX_BLOCKS as u64;

    /// What one round of the barrier adds to a counter, whatever the number of blocks.
    pub const ROUND: u32 = 1 << 16;

    /// So many slots, rounded up to whole cache lines.
    #[inline(always)]
    pub const fn pitch(slots: u32) -> u32 {
        (slots + 15) & !15
    }
}

/// Why a launch wound down early.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A wait outlasted its deadline.
    Deadline = 1,
    /// A thread panicked.
    Panic = 2,
    /// The host asked.
    Cancelled = 3,
    /// A vector was too long for the workspace. The report's `wait` holds the halves of its length, and the most.
    TooLong = 4,
}

/// The message for [`Cause::TooLong`].
pub fn too_long(len: u64, most: u32) -> impl core::fmt::Display {
    struct Message(u64, u32);
    impl core::fmt::Display for Message {
        fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
            let Self(len, most) = self;
            write!(
                f,
                "a vector of {len} elements is too long: these blocks have room for {most}. Send it in parts"
            )
        }
    }
    Message(len, most)
}

/// What a wait is for.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// Other threads: at an mbarrier, or for a condition of the caller's own.
    Threads,
    /// The flag, latch, channel or task whose number is [`Wait::first`].
    Numbered,
    /// The blocks of the grid.
    Grid,
    /// The blocks of a group.
    Group,
    /// The blocks of the grid that have not dropped out.
    Roster,
}

/// One wait, as a report describes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// What it is for.
    pub awaited: Awaited,
    /// Which wait of its grid, group or roster it is, from 1. Zero if it is not for blocks.
    pub round: u32,
    /// The first of the blocks,
    pub first: u32,
    /// and their number.
    pub blocks: u32,
}

impl Wait {
    /// A wait on an mbarrier, or for a condition.
    pub const THREADS: Self = Self { awaited: Awaited::Threads, round: 0, first: 0, blocks: 0 };

    /// A wait for the flag, latch, channel or task of this number.
    #[inline(always)]
    pub const fn numbered(number: u32) -> Self {
        Self { awaited: Awaited::Numbered, first: number, ..Self::THREADS }
    }
}

/// What one block tells the host.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct BlockNote {
    /// The [`Awaited`] and the round of the wait that it gave up, or zeros.
    pub gave_up_in: [u32; 2],
    /// Not zero if it has left the last roster.
    pub dropped_out: u32,
}

/// The end of a string, as much as fits.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Text {
    /// The length of the whole string.
    pub len: u32,
    /// Its last bytes.
    pub tail: [u8; Text::ROOM],
}

impl Text {
    /// The most bytes kept.
    pub const ROOM: usize = 124;
}

/// Host memory that the card can reach. A short launch that succeeds never reads it, and the host
/// learns a launch's outcome without a copy.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Mailbox {
    /// Set by the host to end the launch. It comes first, as waits would keep any other address in registers.
    pub cancel: u32,
    /// The round or the task at the last heartbeat that reported.
    pub progress: u32,
    /// Set by the host when it has printed the report of an unattended launch.
    pub printed: u32,
    /// Zero, or a [`Cause`]. The fields down to `what` belong to the first thread that failed.
    pub cause: u32,
    /// Not zero if it will trap because its launch is [`UNATTENDED`], and waits for `printed` first.
    pub unattended: u32,
    /// Its block.
    pub block: u32,
    /// Its rank in the block.
    pub thread: u32,
    /// The fields of the [`Wait`] that it was in.
    pub wait: [u32; 4],
    /// The bits of the deadline that passed.
    pub deadline_ns: [u32; 2],
    /// The source line.
    pub line: u32,
    /// The source file.
    pub file: Text,
    /// The name of the call that waited, or the panic's message.
    pub what: Text,
    /// One for each block.
    pub notes: [BlockNote; MAX_BLOCKS as usize],
    /// The address of each [`Annex`], or zero. Whichever kernel runs out of tags must clear those there too.
    pub annexes: [u64; Annex::ALL.len()],
}

// SAFETY: integers alone, in `repr(C)`; every field's size is a multiple of 4, and the last is on one of 8, so no padding.
unsafe impl Zeroable for Mailbox {}
// SAFETY: as above.
unsafe impl Pod for Mailbox {}
const _: () = assert!(
    core::mem::offset_of!(Mailbox, notes) + size_of::<[BlockNote; MAX_BLOCKS as usize]>()
        == core::mem::offset_of!(Mailbox, annexes)
);

/// The module variable through which the panic handler finds the workspace and the mailbox: two
/// `u64`, which the launcher sets when it loads the module.
pub const PANIC_ADDRESSES: &core::ffi::CStr = c"gridsync_panic_addresses";

/// A value for [`PANIC_ADDRESSES`] that has the handler use those of the running launch, so that one module
/// serves several workspaces. Only for a module whose entries `#[kernel]` made.
pub const ADDRESSES_OF_LAUNCH: [u64; 2] = [0, 1];

/// The deadline of a wait, unless the launcher sets another.
pub const DEFAULT_DEADLINE_NS: u64 = 10_000_000_000;

/// Opens the comment that each entry leaves in its PTX. Four numbers follow: [`VERSION`], a hash of
/// the kernel's signature, and its launch bounds (threads, blocks; zero for none).
pub const ENTRY_MARK: &str = "// gridsync entry";

/// Opens a comment with the operands of a warp group's barrier, which can be crossed again there.
pub const REPEAT_MARK: &str = "// gridsync repeat";

/// The id of a crew's barrier, which is that of the second of two warp groups. Any function that takes a grid's
/// handle has these, but they run only in a kernel that has [`CREWS_MARK`]. Only a crew uses it in the aligned form.
pub const CREW_BARRIER: u32 = 2;

/// The comment on its unaligned form.
pub const CREW_BARRIER_MARK: &str = "// gridsync crew's barrier";

/// Opens the comment where a kernel takes the address of an [`Annex`]. Its number follows.
pub const ANNEX_MARK: &str = "// gridsync annex";

/// Opens the comment on the `mov` by which an entry takes a field of its method's [layout](Method::layout). Its index follows.
pub const LAYOUT_MARK: &str = "// gridsync layout";

/// The comment where a kernel forms its crews.
pub const CREWS_MARK: &str = "// gridsync crews";

/// Begins the name and size in each declaration of a kernel's static shared array.
pub const SHARED_ARRAY: &str = "gridsync_array[";
