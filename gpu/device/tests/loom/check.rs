//! Explores one protocol on one launch shape.

use crate::machine::{
    BUFFER, GaveUp, Line, MAILBOX, Model, Sabotage, Shape, Trial, WORKSPACE, annex,
};
use gridsync_device::{
    __entry::BufferParam,
    __machine::with_machine,
    Global, Grid, Launch,
    abi::{Annex, Mailbox, Method, workspace},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    mem::offset_of,
    panic::{self, AssertUnwindSafe},
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

/// What ends a search early.
enum Stop {
    /// A wrong value, or a hang.
    Fault,
    /// It must begin again, with these words too.
    Missing(BTreeSet<u64>),
    Bound,
}

/// One thread's part. False if it saw a wrong value.
pub type Protocol = fn(&mut Grid, Global<u32>, Launch) -> bool;

#[derive(Clone, Copy)]
pub struct Check {
    pub protocol: Protocol,
    pub blocks: u32,
    /// A block's threads, and the ranks of those that run.
    pub threads: (u32, &'static [u32]),
    /// Two stripes in place of one.
    pub striped: bool,
    /// The counters' and the tag's values at the start.
    pub count: u32,
    pub tag: u32,
    pub preemptions: usize,
    pub polls: u32,
    /// A search stops after this many executions, and says so.
    pub executions: u32,
    /// An all-reduce in two levels, with block 0 for the relay.
    pub relayed: bool,
    /// A sum goes to bins. Those of `u32` in two blocks need only a warp's first lane.
    pub binned: bool,
    /// Whether the wrap of the tags clears the buffers for vectors too, which is slow for the whole grid.
    pub vectors: bool,
}

impl Check {
    pub fn new(protocol: Protocol, blocks: u32) -> Self {
        Self {
            protocol,
            blocks,
            threads: (1, &[0]),
            binned: false,
            striped: false,
            count: 0,
            tag: 0,
            polls: 3,
            executions: 20_000,
            relayed: false,
            vectors: false,
            preemptions: if blocks == 2 { 2 } else { 1 },
        }
    }

    /// What a word holds at the start.
    fn initial(self, address: u64) -> u64 {
        use workspace::{
            BINS, COUNTER, GROUP_COUNTERS, GROUP_SPACING, INBOX, PAGE, PLAIN_VECTORS, STRIPES, TAG,
            VECTOR_SLOTS,
        };
        const VECTORS: u64 = annex(Annex::Vectors);
        const TABLES: u64 = annex(Annex::Tables);
        const CHANNELS: u64 = annex(Annex::Channels);
        // Before a wrap, the slots hold wrong values under the tags that come after it.
        let old = |turn: u64| if self.tag == 0 { 0 } else { (2 - turn % 2) << 32 | 999 };
        let announced = |annex| offset_of!(Mailbox, annexes) as u64 + 8 * annex as u64;
        match (address >> 32 << 32, address % (1 << 32)) {
            (WORKSPACE, TAG) => self.tag.into(),
            // After the buffer's slots come the words of a `GridBarrier`.
            (WORKSPACE, COUNTER | STRIPES..GROUP_COUNTERS) | (BUFFER, 32) => self.count.into(),
            (WORKSPACE, at @ GROUP_COUNTERS..BINS)
                if (at - GROUP_COUNTERS) % GROUP_SPACING == 0 =>
            {
                self.count.into()
            }
            (TABLES, at) => old(at / u64::from(PAGE / 2)),
            (VECTORS, at @ ..INBOX) => old(at / 2 / u64::from(PAGE)),
            (VECTORS, at @ INBOX..PLAIN_VECTORS) => old((at - INBOX) / 8 / u64::from(VECTOR_SLOTS)),
            // What an earlier launch has left.
            (CHANNELS, _) => 1 << 32 | 1 << 20 | 1,
            (MAILBOX, at) if at == announced(Annex::Tables) => TABLES,
            (MAILBOX, at) if at == announced(Annex::Vectors) && self.vectors => VECTORS,
            _ => 0,
        }
    }

    /// Whether any execution saw a wrong value or hung, and the orderings that were executed. It adds the `words` that
    /// they read.
    fn explore(
        self,
        sabotage: Option<Sabotage>,
        words: &mut BTreeMap<u64, u64>,
    ) -> (bool, BTreeSet<Line>) {
        let trial = Arc::new(Trial { sabotage, polls: self.polls, ..Trial::default() });
        let (stop, complete) = loop {
            match self.search(trial.clone(), words.clone()) {
                (Some(Stop::Missing(more)), _) => {
                    words.extend(more.into_iter().map(|word| (word, self.initial(word))))
                }
                outcome => break outcome,
            }
        };
        let fails = matches!(stop, Some(Stop::Fault));
        assert!(fails || complete > 0, "no execution ran to its end");
        if matches!(stop, Some(Stop::Bound)) {
            let thread = std::thread::current();
            let (test, blocks, bound) =
                (thread.name().unwrap_or("loom"), self.blocks, self.executions);
            // Not by `eprintln!`, which the harness hides when a test passes.
            let limit = format!("{bound} executions, of which {complete} ran to their end");
            let line = format!("{test}, {blocks} blocks: stopped at the bound of {limit}\n");
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
        (fails, trial.orderings.lock().unwrap().clone())
    }

    /// What stopped it, and the executions in which no thread gave up.
    fn search(self, trial: Arc<Trial>, words: BTreeMap<u64, u64>) -> (Option<Stop>, u32) {
        let (begun, complete) = (AtomicU32::new(0), Arc::new(AtomicU32::new(0)));
        let (counter, (threads, running)) = (complete.clone(), self.threads);
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(self.preemptions);
        let execution = move || {
            let stop = |why: Stop| panic::resume_unwind(Box::new(why));
            if begun.fetch_add(1, Relaxed) == self.executions {
                stop(Stop::Bound);
            }
            let model = Rc::new(Model::new(
                trial.clone(),
                Shape { blocks: self.blocks, threads, running },
                &words,
            ));
            let outcomes: Vec<Option<bool>> = with_machine(&*model, || {
                let spawn = |thread| {
                    let model = model.clone();
                    let builder = loom::thread::Builder::new().stack_size(1 << 14);
                    let body = AssertSend(move || self.run_thread(&model, thread));
                    builder.spawn(move || body.call()).unwrap()
                };
                let running: Vec<_> = (0..self.blocks * running.len() as u32).map(spawn).collect();
                running.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            if !model.missing.borrow().is_empty() {
                stop(Stop::Missing(model.missing.take()));
            } else if outcomes.contains(&Some(false)) || model.hangs.get() {
                stop(Stop::Fault);
            }
            counter.fetch_add((!outcomes.contains(&None)).into(), Relaxed);
        };
        let stop = panic::catch_unwind(AssertUnwindSafe(|| builder.check(execution))).err();
        let stop = stop
            .map(|payload| *payload.downcast().unwrap_or_else(|other| panic::resume_unwind(other)));
        (stop, complete.load(Relaxed))
    }

    /// `None` if the thread gave up.
    fn run_thread(self, model: &Model, thread: u32) -> Option<bool> {
        model.current.set(thread);
        let method = Method {
            stripes_log2: self.striped.into(),
            task_slots_log2: 1,
            vector_slots: 16,
            has_bins: self.binned.into(),
            relay_words: self.relayed.into(),
            ..Method::for_shape(self.blocks, 1)
        };
        let launch = Launch {
            workspace: WORKSPACE,
            mailbox: MAILBOX,
            deadline_ns: u64::MAX,
            method,
            must_trap: 0,
            timeline: gridsync_device::abi::Tape::NONE,
            annexes: Annex::ALL.map(annex),
        };
        // SAFETY: the model follows no address, and each protocol keeps the kernel contract.
        let run = || unsafe {
            (self.protocol)(&mut Grid::new(launch), Global::from_raw_parts(BUFFER, 10), launch)
        };
        let outcome = match panic::catch_unwind(AssertUnwindSafe(run)) {
            Err(payload) if !payload.is::<GaveUp>() => panic::resume_unwind(payload),
            outcome => outcome.ok(),
        };
        model.current.set(thread);
        model.end(outcome.is_some());
        outcome
    }

    /// The protocol holds, has this many orderings, and needs every one.
    pub fn holds_by(self, orderings: usize) {
        self.holds(".rs", orderings, &[]);
    }

    /// The same, for the orderings in the files whose names end in these ways. It also fails by each of these `sabotages`.
    pub fn holds(self, files: &str, orderings: usize, sabotages: &[Sabotage]) {
        let words = &mut BTreeMap::new();
        let (fails, mut lines) = self.explore(None, words);
        lines.retain(|line| files.split(' ').any(|file| line.0.ends_with(file)));
        assert!(!fails, "a wrong value was read, or every thread waits");
        assert_eq!(lines.len(), orderings, "{lines:?}");
        for sabotage in lines.into_iter().map(Sabotage::Relax).chain(sabotages.iter().copied()) {
            assert!(self.explore(Some(sabotage), words).0, "nothing fails by {sabotage:?}");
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
