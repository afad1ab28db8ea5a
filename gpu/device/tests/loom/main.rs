//! The protocols across blocks under a weak memory model. Each is checked as shipped, and then with
//! each of its releases and acquires made relaxed in turn, which must break it.

mod machine;

use gridsync_device::{
    __entry::BufferParam,
    __machine::with_machine,
    Global, Grid, Launch, Sum,
    abi::{
        Method,
        workspace::{self, ROUND},
    },
};
use machine::{BUFFER, GaveUp, Line, Model, Trial, WORKSPACE};
use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{self, AssertUnwindSafe},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// A search stops after this many executions. Those with three blocks reach it.
const EXECUTIONS: usize = 60_000;

/// Ends a search at its first wrong value.
struct WrongValue;

/// One thread's part. False if it saw a wrong value.
type Protocol = fn(&mut Grid, Global<u32>) -> bool;

#[derive(Clone, Copy)]
struct Check {
    protocol: Protocol,
    blocks: u32,
    /// Blocks of two threads, with two stripes, in place of one and one.
    striped: bool,
    /// The counters' and the tag's values at the start.
    count: u32,
    tag: u32,
    preemptions: usize,
}

impl Check {
    fn new(protocol: Protocol, blocks: u32) -> Self {
        Self {
            protocol,
            blocks,
            striped: false,
            count: 0,
            tag: 0,
            preemptions: if blocks == 2 { 2 } else { 1 },
        }
    }

    /// The modelled words, with their values at the start.
    fn words(self) -> BTreeMap<u64, u64> {
        let mut words =
            BTreeMap::from([(workspace::TAG, self.tag.into()), (workspace::COUNTER + 4, 0)]);
        for counter in
            [workspace::COUNTER, workspace::STRIPES, workspace::STRIPES + workspace::SPACING]
        {
            words.insert(counter, self.count.into());
        }
        for table in 0..2 {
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
        let words = words.into_iter().map(|(offset, value)| (WORKSPACE + offset, value));
        words.chain((0..8).map(|index| (BUFFER + 4 * index, 0))).collect()
    }

    /// Whether any execution saw a wrong value, and the orderings that were executed.
    fn explore(self, weakened: Option<Line>) -> (bool, BTreeSet<Line>) {
        let trial = Arc::new(Trial { weakened, ..Trial::default() });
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
        let method =
            Method { stripes_log2: self.striped.into(), ..Method::for_shape(self.blocks, 1) };
        let launch = Launch { workspace: WORKSPACE, mailbox: 0, deadline_ns: u64::MAX, method };
        // SAFETY: the model follows no address, and each protocol keeps the kernel contract.
        let run = || unsafe {
            (self.protocol)(&mut Grid::new(launch), Global::from_raw_parts(BUFFER, 8))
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
    fn holds_by(self, orderings: usize) {
        let (wrong, lines) = self.explore(None);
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

/// Each thread writes a slot, crosses, and reads the next block's. Two sets of slots take turns.
fn ring<const ROUNDS: u32>(
    grid: &mut Grid,
    slots: Global<u32>,
    cross: impl Fn(&mut Grid, u32) -> bool,
) -> bool {
    let (me, all) = (grid.thread_rank(), grid.threads());
    let next = (me + grid.block().threads() as usize) % all;
    (1..=ROUNDS).fold(true, |right, round| {
        let set = round as usize % 2 * all;
        slots.set(set + me, round);
        right & cross(grid, round) & (slots.get(set + next) == round)
    })
}

fn barriers<const ROUNDS: u32>(grid: &mut Grid, slots: Global<u32>) -> bool {
    ring::<ROUNDS>(grid, slots, |grid, round| {
        if round % 2 == 0 {
            grid.sync()
        } else {
            grid.arrive().wait()
        }
        true
    })
}

fn ordering_reductions<const ROUNDS: u32>(grid: &mut Grid, slots: Global<u32>) -> bool {
    ring::<ROUNDS>(grid, slots, |grid, round| {
        grid.all_reduce_and_sync(round, Sum) == round * grid.blocks()
    })
}

/// Values of two words, which could tear. From the third round on, each slot is reused.
fn plain_reductions<const ROUNDS: u64>(grid: &mut Grid, _: Global<u32>) -> bool {
    (1..=ROUNDS).fold(true, |right, round| {
        let value = round << 32 | round;
        right & (grid.all_reduce(value, Sum) == value * u64::from(grid.blocks()))
    })
}

fn narrow_reductions(grid: &mut Grid, _: Global<u32>) -> bool {
    (1..=2)
        .fold(true, |right, round| right & (grid.all_reduce(round, Sum) == round * grid.blocks()))
}

#[test]
fn the_barrier_orders_two_blocks_across_a_wrap() {
    for count in [0, (1 << 31) - 2 * ROUND, 0u32.wrapping_sub(2 * ROUND)] {
        Check { count, ..Check::new(barriers::<3>, 2) }.holds_by(2);
    }
}

#[test]
fn the_barrier_orders_three_blocks() {
    Check::new(barriers::<3>, 3).holds_by(2);
}

#[test]
fn the_striped_barrier_orders_two_blocks() {
    Check { striped: true, preemptions: 1, ..Check::new(barriers::<1>, 2) }.holds_by(2);
}

#[test]
fn the_ordering_all_reduce_orders_two_and_three_blocks() {
    Check::new(ordering_reductions::<3>, 2).holds_by(2);
    Check::new(ordering_reductions::<3>, 3).holds_by(2);
}

#[test]
fn the_plain_all_reduce_needs_no_ordering() {
    Check { preemptions: 2, ..Check::new(plain_reductions::<3>, 2) }.holds_by(0);
    Check::new(plain_reductions::<3>, 3).holds_by(0);
}

#[test]
fn the_tables_are_cleared_when_the_tag_wraps() {
    Check { tag: u32::MAX, preemptions: 1, ..Check::new(narrow_reductions, 2) }.holds_by(2);
}
