//! Serves the device crate's instructions with loom's atomics, so that the shipped protocols run
//! under every interleaving, and with every stale value, that loom's memory model allows.

use gridsync_device::{
    __machine::{
        Access, AsyncCopy, Change, Collective, Machine, Order, Pool, Reach, Region, Register, Site,
        Update, WarpOp,
    },
    abi::{SCRATCH_WORDS, Wait, workspace},
};
use loom::sync::{
    Condvar, Mutex,
    atomic::{self, AtomicU64, Ordering},
};
use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    panic::Location,
};

/// Where the workspace and the test's own buffer stand. No address is ever followed.
pub const WORKSPACE: u64 = 1 << 32;
pub const BUFFER: u64 = 2 << 32;

/// The file and line of a release or an acquire in the device crate, and which of the two it is.
pub type Line = (&'static str, u32, &'static str);

/// What lasts over all the executions of one check.
#[derive(Default)]
pub struct Trial {
    /// The polls that may fail in one thread.
    pub polls: u32,
    /// The ordering that is made relaxed.
    pub weakened: Option<Line>,
    /// Every ordering that was executed.
    pub orderings: std::sync::Mutex<BTreeSet<Line>>,
}

/// Unwinds a thread that has polled too often. Loom cannot explore a loop without end, so such an
/// execution is dropped; hangs are the simulator's to find.
pub struct GaveUp;

pub struct Model {
    trial: std::sync::Arc<Trial>,
    blocks: u32,
    threads: u32,
    /// The words that are modelled. The others read as zero, and ignore writes.
    global: BTreeMap<u64, AtomicU64>,
    shared: RefCell<BTreeMap<(u32, u64), u64>>,
    meetings: Vec<Meeting>,
    failed_polls: Vec<Cell<u32>>,
    pub current: Cell<u32>,
}

/// Where the threads of a block exchange values: how many have come in all, and what each brought.
#[derive(Default)]
struct Meeting {
    state: Mutex<(u32, [[u32; 2]; 2])>,
    changed: Condvar,
    abandoned: Cell<bool>,
}

impl Model {
    pub fn new(
        trial: std::sync::Arc<Trial>,
        blocks: u32,
        threads: u32,
        words: &BTreeMap<u64, u64>,
    ) -> Self {
        Self {
            trial,
            blocks,
            threads,
            global: words
                .iter()
                .map(|(&address, &value)| (address, AtomicU64::new(value)))
                .collect(),
            shared: RefCell::default(),
            meetings: (0..blocks).map(|_| Meeting::default()).collect(),
            failed_polls: vec![Cell::new(0); (blocks * threads) as usize],
            current: Cell::new(0),
        }
    }

    fn block(&self) -> u32 {
        self.current.get() / self.threads
    }

    /// Runs an operation of loom's, which may switch threads.
    fn switching<R>(&self, operation: impl FnOnce() -> R) -> R {
        let me = self.current.get();
        let result = operation();
        self.current.set(me);
        result
    }

    fn ordering(&self, order: Order, reach: Reach, origin: &'static Location<'static>) -> Ordering {
        let holds = |half: Order, name| {
            let (line, present) =
                ((origin.file(), origin.line(), name), order == half || order == Order::AcqRel);
            if present {
                assert!(reach >= Reach::Gpu, "{origin} orders less than the whole card");
                self.trial.orderings.lock().unwrap().insert(line);
            }
            present && self.trial.weakened != Some(line)
        };
        match (holds(Order::Acquire, "acquire"), holds(Order::Release, "release")) {
            (true, true) => Ordering::AcqRel,
            (true, false) => Ordering::Acquire,
            (false, true) => Ordering::Release,
            (false, false) => Ordering::Relaxed,
        }
    }

    fn on_word(&self, access: Access, operation: impl FnOnce(&AtomicU64, Ordering) -> u64) -> u64 {
        let ordering = self.ordering(access.order, access.reach, access.origin);
        match self.global.get(&access.address) {
            Some(word) => self.switching(|| operation(word, ordering)),
            None => {
                let offset = access.address.wrapping_sub(WORKSPACE);
                let needed = [
                    workspace::COUNTER..workspace::TABLES,
                    workspace::GROUP_COUNTERS..workspace::BYTES as u64,
                ];
                assert!(
                    !needed.iter().any(|words| words.contains(&offset)),
                    "a counter is not modelled"
                );
                0
            }
        }
    }

    /// Waits for the block's other thread, if it has two, and gives both their values.
    fn meet(&self, value: u32) -> [u32; 2] {
        if self.threads == 1 {
            return [value, 0];
        }
        let (meeting, lane) =
            (&self.meetings[self.block() as usize], self.current.get() as usize % 2);
        let values = self.switching(|| {
            let mut state = meeting.state.lock().unwrap();
            let number = state.0 / 2;
            state.0 += 1;
            state.1[number as usize % 2][lane] = value;
            meeting.changed.notify_all();
            while state.0 / 2 == number && !meeting.abandoned.get() {
                state = meeting.changed.wait(state).unwrap();
            }
            (state.0 / 2 > number).then_some(state.1[number as usize % 2])
        });
        values.unwrap_or_else(|| self.exit())
    }

    /// Frees a thread that waits for `thread`, which has given up.
    pub fn abandon(&self, thread: u32) {
        if self.threads > 1 {
            let meeting = &self.meetings[(thread / self.threads) as usize];
            let _state = meeting.state.lock().unwrap();
            meeting.abandoned.set(true);
            meeting.changed.notify_all();
        }
    }
}

impl Machine for Model {
    fn register(&self, register: Register) -> u32 {
        match register {
            Register::Thread(0) => self.current.get() % self.threads,
            Register::Block(0) => self.block(),
            Register::Threads(0) => self.threads,
            Register::Blocks(0) => self.blocks,
            Register::Threads(_) | Register::Blocks(_) => 1,
            _ => 0,
        }
    }

    fn load(&self, access: Access) -> [u64; 2] {
        if access.region != Region::Global {
            return [self.shared.borrow()[&(self.block(), access.address)], 0];
        }
        [self.on_word(access, |word, ordering| word.load(ordering)), 0]
    }

    fn store(&self, access: Access, [bits, _]: [u64; 2]) {
        if access.region != Region::Global {
            self.shared.borrow_mut().insert((self.block(), access.address), bits);
            return;
        }
        self.on_word(access, |word, ordering| {
            word.store(bits, ordering);
            0
        });
    }

    fn update(&self, access: Access, change: Change, _observed: bool) -> u64 {
        use gridsync_device::__machine::Arithmetic::{Add, Max};

        let old = self.on_word(access, |word, ordering| match change.update {
            // Only the low half of a 32-bit word is ever read, so it wraps as it should.
            Update::Combine(Add) => word.fetch_add(change.operand, ordering),
            Update::Combine(Max) => word.fetch_max(change.operand, ordering),
            other => unimplemented!("no protocol under test uses {other:?}"),
        });
        old & (u64::MAX >> (64 - 8 * access.bytes))
    }

    fn fence(&self, order: Order, reach: Reach, origin: &'static Location<'static>) {
        match self.ordering(order, reach, origin) {
            Ordering::Relaxed => {}
            ordering => self.switching(|| atomic::fence(ordering)),
        }
    }

    /// There is the library's array, and at most one other.
    fn declare_shared(&self, _: usize, len: usize) -> u64 {
        if len == SCRATCH_WORDS { 0 } else { 1 << 16 }
    }

    fn dynamic_shared(&self, _: usize) -> u64 {
        unimplemented!("no protocol under test has dynamic shared memory")
    }

    fn scratch(&self) -> u64 {
        0
    }

    fn collective(&self, op: Collective, _: Site) -> u64 {
        unimplemented!("no protocol across blocks uses {op:?}")
    }

    fn pool(&self, _: [u32; 6], _: u32, _: Site) -> (usize, Pool) {
        unimplemented!("no protocol multiplies matrices")
    }

    fn async_copy(&self, op: AsyncCopy, _: Site) {
        unimplemented!("no protocol uses {op:?}")
    }

    fn block_barrier(&self, _: Site) {
        self.meet(0);
    }

    fn warp(&self, op: WarpOp, mask: u32, value: u32, _: Site) -> u32 {
        let values = if mask == 1 { [value, 0] } else { self.meet(value) };
        match op {
            WarpOp::Ballot => u32::from(values[0] != 0) | u32::from(values[1] != 0) << 1,
            WarpOp::From(lane) => values[lane as usize],
            WarpOp::Down { last, .. } => values[last as usize],
            WarpOp::Sync => 0,
            WarpOp::Reduce(..) => unimplemented!("only whole warps use it"),
            WarpOp::Match | WarpOp::Pool => unimplemented!("no protocol uses {op:?}"),
        }
    }

    fn poll_failed(&self, _: Wait, _: Site) {
        let failed = &self.failed_polls[self.current.get() as usize];
        if failed.replace(failed.get() + 1) == self.trial.polls {
            self.exit();
        }
        self.switching(loom::thread::yield_now);
    }

    fn cycles(&self) -> u32 {
        0
    }

    fn nanoseconds(&self) -> u64 {
        0
    }

    fn sleep(&self, _: u32) {}

    fn exit(&self) -> ! {
        std::panic::resume_unwind(Box::new(GaveUp))
    }
}
