//! Explores one protocol on one launch shape.

use crate::machine::{BUFFER, GaveUp, Line, Model, Trial, WORKSPACE};
use gridsync_device::{
    __entry::BufferParam,
    __machine::with_machine,
    Global, Grid, Launch,
    abi::{Annex, MAX_BLOCKS, MAX_WORDS, Mailbox, Method, workspace},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    mem::offset_of,
    panic::{self, AssertUnwindSafe},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// The annexes and the mailbox follow the workspace, at these offsets.
const VECTORS: u64 = workspace::BYTES as u64;
const ROSTER: u64 = VECTORS + Annex::Vectors.bytes() as u64;
const MAILBOX: u64 = ROSTER + Annex::Roster.bytes() as u64;

/// A search stops after this many executions. Those with three blocks reach it.
const EXECUTIONS: usize = 20_000;

/// Ends a search at its first wrong value.
struct WrongValue;

/// One thread's part. False if it saw a wrong value.
pub type Protocol = fn(&mut Grid, Global<u32>, Launch) -> bool;

#[derive(Clone, Copy)]
pub struct Check {
    pub protocol: Protocol,
    pub blocks: u32,
    /// Blocks of two threads, with two stripes, in place of one and one.
    pub striped: bool,
    /// The counters' and the tag's values at the start.
    pub count: u32,
    pub tag: u32,
    pub preemptions: usize,
    pub polls: u32,
    /// An all-reduce in two levels, with a relay for each two blocks.
    pub relayed: bool,
    /// Whether the words for vectors, and for a roster's values, are modelled.
    pub vectors: bool,
}

impl Check {
    pub fn new(protocol: Protocol, blocks: u32) -> Self {
        Self {
            protocol,
            blocks,
            striped: false,
            count: 0,
            tag: 0,
            polls: 3,
            relayed: false,
            vectors: false,
            preemptions: if blocks == 2 { 2 } else { 1 },
        }
    }

    /// The modelled words, with their values at the start.
    fn words(self) -> BTreeMap<u64, u64> {
        let mut words =
            BTreeMap::from([(workspace::TAG, self.tag.into()), (workspace::COUNTER + 4, 0)]);
        // The word for two stripes and one copy.
        let stripes = workspace::STRIPES + 4 * 3;
        for counter in [workspace::COUNTER, stripes, stripes + workspace::SPACING] {
            words.insert(counter, self.count.into());
        }
        for first in 0..u64::from(self.blocks) {
            let counter = workspace::GROUP_COUNTERS + first * workspace::GROUP_SPACING;
            words.extend([(counter, self.count.into()), (counter + 4, 0)]);
        }
        let zeroed =
            [workspace::ROSTER, workspace::LAST_BLOCK, workspace::TASKS_LEFT, workspace::TICKETS];
        words.extend(
            zeroed
                .into_iter()
                .chain([workspace::TASK_SLOTS, workspace::TASK_SLOTS + 4])
                .map(|word| (word, 0)),
        );
        for table in 0..2 {
            for column in (0..2).filter(|_| self.relayed) {
                let slot = (table + 1) * workspace::TABLE_SLOTS - workspace::RELAY_SLOTS + column;
                words.insert(workspace::TABLES + 8 * u64::from(slot), 0);
            }
            for (row, block) in
                (0..2).flat_map(|row| (0..self.blocks).map(move |block| (row, block)))
            {
                let slot =
                    table * workspace::TABLE_SLOTS + row * workspace::pitch(self.blocks) + block;
                // Before a wrap, the tables hold wrong values under the tags that come after it.
                let old = if self.tag == 0 { 0 } else { u64::from(2 - table) << 32 | 999 };
                words.insert(workspace::TABLES + 8 * u64::from(slot), old);
            }
        }
        if self.vectors {
            words.insert(MAILBOX + offset_of!(Mailbox, vectors) as u64, WORKSPACE + VECTORS);
        }
        for buffer in (0..2).filter(|_| self.vectors) {
            let first = buffer * u64::from(workspace::VECTOR_SLOTS);
            let old = if self.tag == 0 { 0 } else { (2 - buffer) << 32 | 999 };
            for index in 0..16 * u64::from(self.blocks) {
                let plain = first * u64::from(workspace::PLAIN_PER_SLOT) + index;
                words.extend([
                    (VECTORS + workspace::VECTORS + 8 * (first + index), old),
                    (VECTORS + workspace::PLAIN_VECTORS + 4 * plain, 0),
                ]);
            }
            for block in 0..u64::from(self.blocks) {
                let value = buffer * MAX_WORDS as u64 * u64::from(MAX_BLOCKS) + block;
                words.extend([
                    (ROSTER + workspace::ROSTER_STAYS + 8 * block, 0),
                    (ROSTER + workspace::ROSTER_VALUES + 4 * value, 0),
                ]);
            }
        }
        let words = words.into_iter().map(|(offset, value)| (WORKSPACE + offset, value));
        // After the buffer's slots come the words of a `GridBarrier`.
        let slots = (0..8).map(|index| (BUFFER + 4 * index, 0));
        words.chain(slots).chain([(BUFFER + 4 * 8, self.count.into())]).collect()
    }

    /// Whether any execution saw a wrong value, and the orderings that were executed.
    pub fn explore(self, weakened: Option<Line>) -> (bool, BTreeSet<Line>) {
        let trial = Arc::new(Trial { weakened, polls: self.polls, ..Trial::default() });
        let complete = Arc::new(AtomicU32::new(0));
        let (shared_trial, shared_complete, words) =
            (trial.clone(), complete.clone(), self.words());
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(self.preemptions);
        builder.max_permutations = Some(EXECUTIONS);
        builder.checkpoint_interval = 1000;
        let execution = move || {
            let threads = 1 + u32::from(self.striped);
            let model = Rc::new(Model::new(shared_trial.clone(), self.blocks, threads, &words));
            let outcomes: Vec<Option<bool>> = with_machine(&*model, || {
                let spawn = |thread| {
                    let model = model.clone();
                    let builder = loom::thread::Builder::new().stack_size(1 << 14);
                    let body = AssertSend(move || self.run_thread(&model, thread));
                    builder.spawn(move || body.call()).unwrap()
                };
                let running: Vec<_> = (0..self.blocks * threads).map(spawn).collect();
                running.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            if outcomes.contains(&Some(false)) {
                panic::resume_unwind(Box::new(WrongValue));
            }
            shared_complete.fetch_add((!outcomes.contains(&None)).into(), Relaxed);
        };
        let wrong = match panic::catch_unwind(AssertUnwindSafe(|| builder.check(execution))) {
            Ok(()) => false,
            Err(payload) if payload.is::<WrongValue>() => true,
            Err(payload) => panic::resume_unwind(payload),
        };
        assert!(wrong || complete.load(Relaxed) > 0, "no execution ran to its end");
        eprintln!("{} executions ran to their end", complete.load(Relaxed));
        (wrong, trial.orderings.lock().unwrap().clone())
    }

    /// `None` if the thread gave up.
    fn run_thread(self, model: &Model, thread: u32) -> Option<bool> {
        model.current.set(thread);
        let method = Method {
            stripes_log2: self.striped.into(),
            task_slots_log2: 1,
            vector_slots: 16,
            relay_log2: self.relayed.into(),
            ..Method::for_shape(self.blocks, 1)
        };
        let launch = Launch {
            workspace: WORKSPACE,
            mailbox: WORKSPACE + MAILBOX,
            deadline_ns: u64::MAX,
            method,
            must_trap: 0,
            timeline: gridsync_device::abi::Tape::NONE,
            annexes: [WORKSPACE + VECTORS, WORKSPACE + ROSTER],
        };
        // SAFETY: the model follows no address, and each protocol keeps the kernel contract.
        let run = || unsafe {
            (self.protocol)(&mut Grid::new(launch), Global::from_raw_parts(BUFFER, 10), launch)
        };
        match panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(right) => Some(right),
            Err(payload) if payload.is::<GaveUp>() => {
                model.abandon(thread);
                None
            }
            Err(payload) => panic::resume_unwind(payload),
        }
    }

    /// The protocol holds, has this many orderings, and needs every one.
    pub fn holds_by(self, orderings: usize) {
        self.holds_by_those_in(".rs", orderings);
    }

    /// The same, for the orderings in the files whose names end in this way.
    pub fn holds_by_those_in(self, file: &str, orderings: usize) {
        let (wrong, mut lines) = self.explore(None);
        lines.retain(|line| line.0.ends_with(file));
        assert!(!wrong, "a wrong value was read");
        assert_eq!(lines.len(), orderings, "{lines:?}");
        for line in lines {
            assert!(self.explore(Some(line)).0, "nothing fails when {line:?} is relaxed");
        }
    }
}

/// Loom's threads are coroutines on one OS thread.
struct AssertSend<F>(F);
// SAFETY: the closure never leaves this OS thread.
unsafe impl<F> Send for AssertSend<F> {}

impl<R, F: FnOnce() -> R> AssertSend<F> {
    fn call(self) -> R {
        self.0()
    }
}
