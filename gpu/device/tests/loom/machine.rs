//! Serves the device crate's instructions with loom's atomics, so that the shipped protocols run
//! under every interleaving, and with every stale value, that loom's memory model allows.

use gridsync_device::{
    __machine::{
        Access, AsyncCopy, Change, Collective, Machine, Order, Pool, Reach, Region, Register, Site,
        Update, WarpOp,
    },
    abi::{Annex, SCRATCH_WORDS, Wait, workspace},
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

/// Where the workspace, the mailbox and the test's own buffer stand. No address is ever followed.
pub const WORKSPACE: u64 = 1 << 32;
pub const MAILBOX: u64 = 2 << 32;
pub const BUFFER: u64 = 3 << 32;

pub const fn annex(annex: Annex) -> u64 {
    (4 + annex as u64) << 32
}

/// The file and line of a release or an acquire in the device crate, and which of the two it is.
pub type Line = (&'static str, u32, &'static str);

/// A way to take a protocol's synchronisation away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// This ordering is made relaxed.
    Relax(Line),
    /// A word's tag or count lands before the value that it vouches for.
    Tear,
    /// Every ack seems to have come: a channel's, and the results from this slot on.
    SkipAcks(u64),
    /// The stores that clear old tags are lost.
    KeepTags,
}

/// What lasts over all the executions of one search.
#[derive(Default)]
pub struct Trial {
    /// The polls that may fail in one thread.
    pub polls: u32,
    pub sabotage: Option<Sabotage>,
    /// Every ordering that was executed.
    pub orderings: std::sync::Mutex<BTreeSet<Line>>,
}

/// Unwinds a thread that has polled too often. Loom cannot explore a loop without end, so such an
/// execution is dropped, unless it is sure to hang.
pub struct GaveUp;

/// The threads of a launch. Loom has room for four, so a block runs one or two of its own.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: u32,
    pub threads: u32,
    /// The ranks of those that run. The others bring zeros to a warp's instructions, and do nothing else.
    pub running: &'static [u32],
}

pub struct Model {
    trial: std::sync::Arc<Trial>,
    shape: Shape,
    /// The words that are modelled, each with its last value. Stores to others are ignored.
    global: BTreeMap<u64, (AtomicU64, Cell<u64>)>,
    /// Those that were read and are not modelled. Loom must make a word before its threads begin.
    pub missing: RefCell<BTreeSet<u64>>,
    shared: RefCell<BTreeMap<(u32, u64), u64>>,
    meetings: Vec<Meeting>,
    threads: Vec<Thread>,
    /// Every thread that is left waits for words that nobody will write.
    pub hangs: Cell<bool>,
    pub current: Cell<u32>,
}

#[derive(Default)]
struct Thread {
    failed_polls: Cell<u32>,
    /// The words that it has read since a poll failed, and what it got.
    reads: RefCell<Vec<(u64, u64)>>,
    /// It is between two polls, or has returned.
    is_idle: Cell<bool>,
    /// The last tagged word that it raised.
    posted: Cell<u64>,
}

/// Where the threads of a block exchange values: how many have come in all, and what each brought.
#[derive(Default)]
struct Meeting {
    state: Mutex<(u32, [[u32; 2]; 2])>,
    changed: Condvar,
    abandoned: Cell<bool>,
}

impl Model {
    pub fn new(trial: std::sync::Arc<Trial>, shape: Shape, words: &BTreeMap<u64, u64>) -> Self {
        let word = |(&address, &value)| (address, (AtomicU64::new(value), Cell::new(value)));
        Self {
            trial,
            shape,
            global: words.iter().map(word).collect(),
            missing: RefCell::default(),
            shared: RefCell::default(),
            meetings: (0..shape.blocks).map(|_| Meeting::default()).collect(),
            threads: (0..shape.blocks as usize * shape.running.len())
                .map(|_| Thread::default())
                .collect(),
            hangs: Cell::new(false),
            current: Cell::new(0),
        }
    }

    fn block(&self) -> u32 {
        self.current.get() / self.shape.running.len() as u32
    }

    fn thread(&self) -> &Thread {
        &self.threads[self.current.get() as usize]
    }

    fn has(&self, sabotage: Sabotage) -> bool {
        self.trial.sabotage == Some(sabotage)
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
            present && !self.has(Sabotage::Relax(line))
        };
        match (holds(Order::Acquire, "acquire"), holds(Order::Release, "release")) {
            (true, true) => Ordering::AcqRel,
            (true, false) => Ordering::Acquire,
            (false, true) => Ordering::Release,
            (false, false) => Ordering::Relaxed,
        }
    }

    /// The word that a load or an update reads. If there is none, the execution is abandoned.
    fn word(&self, address: u64) -> &(AtomicU64, Cell<u64>) {
        self.global.get(&address).unwrap_or_else(|| {
            self.missing.borrow_mut().insert(address);
            self.exit()
        })
    }

    fn is_torn(&self, access: Access) -> bool {
        self.has(Sabotage::Tear) && access.bytes == 8 && access.order == Order::Relaxed
    }

    /// What a load gets, if it is of an ack that is skipped.
    fn skipped_ack(&self, Access { address, bytes, .. }: Access) -> Option<u64> {
        let Some(Sabotage::SkipAcks(first)) = self.trial.sabotage else { return None };
        let is_result = address.wrapping_sub(annex(Annex::Vectors)) < workspace::INBOX;
        if is_result && address % u64::from(workspace::PAGE) >= 8 * first {
            return Some(self.thread().posted.get());
        }
        (bytes == 4 && address >= annex(Annex::Channels)).then_some(1 << 20)
    }

    /// Waits for the block's other thread, if it has two, and gives both their values.
    fn meet(&self, value: u32) -> [u32; 2] {
        if self.shape.running.len() == 1 {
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

    /// Ends the running thread. One that has given up frees any that waits for it.
    pub fn end(&self, has_returned: bool) {
        self.thread().is_idle.set(has_returned);
        self.thread().reads.take();
        if !has_returned && self.shape.running.len() > 1 {
            let meeting = &self.meetings[self.block() as usize];
            let _state = meeting.state.lock().unwrap();
            meeting.abandoned.set(true);
            meeting.changed.notify_all();
        }
    }
}

impl Machine for Model {
    fn register(&self, register: Register) -> u32 {
        match register {
            Register::Thread(0) => {
                self.shape.running[self.current.get() as usize % self.shape.running.len()]
            }
            Register::Block(0) => self.block(),
            Register::Threads(0) => self.shape.threads,
            Register::Blocks(0) => self.shape.blocks,
            Register::Threads(_) | Register::Blocks(_) => 1,
            _ => 0,
        }
    }

    fn load(&self, access: Access) -> [u64; 2] {
        if access.region != Region::Global {
            return [self.shared.borrow()[&(self.block(), access.address)], 0];
        }
        if let Some(ack) = self.skipped_ack(access) {
            return [ack, 0];
        }
        let ordering = self.ordering(access.order, access.reach, access.origin);
        let bits = self.switching(|| self.word(access.address).0.load(ordering));
        self.thread().reads.borrow_mut().push((access.address, bits));
        [bits, 0]
    }

    fn store(&self, access: Access, [bits, _]: [u64; 2]) {
        if access.region != Region::Global {
            self.shared.borrow_mut().insert((self.block(), access.address), bits);
            return;
        }
        let ordering = self.ordering(access.order, access.reach, access.origin);
        let is_lost = self.has(Sabotage::KeepTags) && (access.bytes, bits) == (8, 0);
        let Some((word, last)) = self.global.get(&access.address).filter(|_| !is_lost) else {
            return;
        };
        let early = (self.is_torn(access) && bits != 0).then_some(bits ^ 1);
        for bits in early.into_iter().chain([bits]) {
            self.switching(|| word.store(bits, ordering));
            last.set(bits);
        }
    }

    fn update(&self, access: Access, change: Change, _observed: bool) -> u64 {
        use gridsync_device::__machine::Arithmetic::{Add, Max};

        if access.region != Region::Global {
            let [old, _] = self.load(access);
            self.store(access, [change.apply(old), 0]);
            return old;
        }
        let (ordering, (word, last)) =
            (self.ordering(access.order, access.reach, access.origin), self.word(access.address));
        let apply = |operand| {
            let old = self.switching(|| match change.update {
                // Only the low half of a 32-bit word matters, so it wraps as it should.
                Update::Combine(Add) => word.fetch_add(operand, ordering),
                Update::Combine(Max) => word.fetch_max(operand, ordering),
                other => unimplemented!("no protocol under test uses {other:?}"),
            });
            last.set(if change.update == Update::Combine(Add) {
                old.wrapping_add(operand)
            } else {
                old.max(operand)
            });
            old & (u64::MAX >> (64 - 8 * access.bytes))
        };
        let mut operand = change.operand;
        if change.update == Update::Combine(Max) {
            self.thread().posted.set(operand);
            if self.is_torn(access) {
                apply(operand >> 32 << 32);
            }
        } else if self.is_torn(access) {
            // A count has 13 bits.
            apply(operand % (1 << 13));
            operand = operand >> 13 << 13;
        }
        apply(operand)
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
        // A crew runs one thread.
        assert!(matches!(op, Collective::Named { .. }), "no protocol across blocks uses {op:?}");
        0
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
        let is_alone = mask == 1 || self.shape.running.get(1) != Some(&1);
        let values = if is_alone { [value, 0] } else { self.meet(value) };
        let of = |lane: u32| values.get(lane as usize).copied().unwrap_or(0);
        match op {
            WarpOp::Ballot => u32::from(values[0] != 0) | u32::from(values[1] != 0) << 1,
            WarpOp::From(lane) => of(lane),
            WarpOp::Down { distance, last } => of(distance.min(last)),
            WarpOp::Sync => 0,
            WarpOp::Reduce(arithmetic, number) => {
                arithmetic.apply(number, of(0).into(), of(1).into()) as u32
            }
            WarpOp::Match | WarpOp::Pool => unimplemented!("no protocol uses {op:?}"),
        }
    }

    fn poll_failed(&self, _: Wait, _: Site) {
        let me = self.thread();
        me.is_idle.set(true);
        let is_current = |(address, bits): &(u64, u64)| self.global[address].1.get() == *bits;
        if self
            .threads
            .iter()
            .all(|it| it.is_idle.get() && it.reads.borrow().iter().all(is_current))
        {
            self.hangs.set(true);
        }
        if self.hangs.get()
            || me.failed_polls.replace(me.failed_polls.get() + 1) == self.trial.polls
        {
            self.exit();
        }
        self.switching(loom::thread::yield_now);
        me.is_idle.set(false);
        me.reads.take();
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
