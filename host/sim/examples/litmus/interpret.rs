//! The kernel that runs a test's threads.
//!
//! A barrier counts whole warps. So in a test that has one, each thread is the first lane of a warp,
//! whose other lanes only follow it to its barriers.

use super::{
    memory::Memory,
    program::{Barrier, Instruction, Test, Update, Value},
};
use gridsync_device::{Block, Global, Output, kernel, sleep};
use std::cell::{Cell, RefCell};

/// A thread that takes more steps than this is given up, with its run.
const PATIENCE: u32 = 2000;
/// The first id of a named barrier that the library leaves to kernels.
const FIRST_ID: usize = 9;

/// One run. The kernel reaches it directly, so nothing here orders the simulated memory.
pub struct Run<'a> {
    pub test: &'a Test,
    /// For each of the test's threads, its block and the rank of its first lane.
    pub seats: &'a [(u32, u32)],
    pub lanes: u32,
    pub several_gpus: bool,
    pub registers: Vec<Cell<i64>>,
    pub unfinished: Cell<bool>,
    /// Why the test cannot be run, if this run has shown that.
    pub impossible: Cell<Option<&'static str>>,
    /// The thread, the instance and the id of each call of a barrier so far.
    pub calls: RefCell<Vec<(usize, i64, i64)>>,
}

/// `run` is the address of a [`Run`], and `fence_word` that of the last buffer.
#[kernel]
pub unsafe fn interpret(
    block: Block,
    run: u64,
    locations: Global<i64>,
    fence_word: u64,
    _: Output<u32>,
) {
    // SAFETY: the launch runs on the thread that owns the `Run`, and ends before it does.
    let run = unsafe { &*(run as *const Run<'_>) };
    let (rank, lane) = (block.thread_rank(), block.thread_rank() % run.lanes);
    let Some(me) = run.seats.iter().position(|&seat| seat == (block.rank(), rank - lane)) else {
        return;
    };
    let memory = Memory { locations, fence_word, several_gpus: run.several_gpus };
    let mut thread = Cursor { run, me, memory, next: 0, steps: 0 };
    loop {
        let mut meeting = if lane == 0 { thread.until_barrier() } else { None }.unwrap_or([0; 3]);
        if run.lanes > 1 {
            meeting = block.warp().shuffle(meeting, 0);
        }
        let [id, threads, waits] = meeting;
        match block.try_barrier(id, 32 * threads) {
            Ok(barrier) if waits != 0 => barrier.sync(),
            Ok(barrier) => barrier.arrive(),
            // A barrier for more threads than there are is never passed.
            Err(_) => return run.unfinished.set(run.unfinished.get() || id != 0),
        }
    }
}

struct Cursor<'a> {
    run: &'a Run<'a>,
    me: usize,
    memory: Memory,
    next: usize,
    steps: u32,
}

impl Cursor<'_> {
    fn value(&self, value: Value) -> i64 {
        match value {
            Value::Number(number) => number,
            Value::Register(register) => self.run.registers[register].get(),
            Value::Memory(_) => unreachable!("only a condition names memory as a value"),
        }
    }

    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= PATIENCE).then_some(()).or_else(|| self.give_up(None))
    }

    fn give_up<T>(&self, impossible: Option<&'static str>) -> Option<T> {
        self.run.unfinished.set(true);
        self.run.impossible.set(self.run.impossible.get().or(impossible));
        None
    }

    /// Runs to the end, or to a barrier, and gives its id, its count, and whether to wait.
    fn until_barrier(&mut self) -> Option<[u32; 3]> {
        let (code, memory) = (&self.run.test.threads[self.me].code, self.memory);
        let set = |register: usize, value| self.run.registers[register].set(value);
        loop {
            let instruction = *code.get(self.next)?;
            self.next += 1;
            self.step()?;
            match instruction {
                Instruction::Compute { to, operator, a, b } => {
                    set(to, operator.apply(self.value(a), self.value(b)))
                }
                Instruction::Load { to, access } => set(to, memory.load(access)),
                Instruction::Store { access, value } => memory.store(access, self.value(value)),
                Instruction::Update { to, access, update, value } => {
                    let value = self.value(value);
                    let old = match update {
                        Update::Combine(operator) => memory.combine(access, operator, value),
                        Update::Exchange => memory.exchange(access, value),
                        Update::CompareExchange(expected) => {
                            memory.compare_exchange(access, self.value(expected), value)
                        }
                    };
                    to.into_iter().for_each(|to| set(to, old));
                }
                Instruction::Fence { order: Some(order), reach } => memory.fence(order, reach),
                Instruction::Fence { order: None, reach } => memory.sequential_fence(reach),
                Instruction::Barrier(barrier) => return self.meeting(barrier),
                // Lets others run, which a loop of weak loads would not.
                Instruction::Label(_) => sleep(0),
                Instruction::Jump { label, condition } => {
                    if condition.is_none_or(|condition| condition.holds(&|v| self.value(v))) {
                        let target =
                            |i: &Instruction| matches!(i, Instruction::Label(l) if *l == label);
                        let found = code.iter().position(target);
                        self.next = found.or_else(|| self.give_up(Some("a jump has no label")))?;
                    }
                }
            }
        }
    }

    /// PTX's barrier is told its count, so this finds out how many threads use the same id.
    fn meeting(&mut self, Barrier { waits, instance, id, quorum }: Barrier) -> Option<[u32; 3]> {
        let (run, id, threads) = (self.run, self.value(id), &self.run.test.threads);
        let (mine, round) = (&threads[self.me], run.ids_given(self.me, instance).len());
        run.calls.borrow_mut().push((self.me, instance, id));

        let mut members = 0;
        for other in (0..threads.len()).filter(|&other| threads[other].shares_block(mine)) {
            let mut calls = threads[other].barriers().filter(|call| call.instance == instance);
            if calls.any(|call| matches!(call.id, Value::Register(_))) {
                while run.ids_given(other, instance).len() <= round {
                    self.step()?;
                    sleep(100);
                }
                members += i64::from(run.ids_given(other, instance)[round] == id);
            } else {
                let same =
                    |call: Barrier| (call.instance, call.id) == (instance, Value::Number(id));
                members += i64::from(threads[other].barriers().any(same));
            }
        }
        let count = quorum.map_or(members, |quorum| self.value(quorum));
        if count < members {
            return self
                .give_up(Some("a barrier that PTX lacks: latecomers pass once a quorum has met"));
        }

        let mut used = Vec::new();
        for &(caller, instance, id) in &*run.calls.borrow() {
            if threads[caller].shares_block(mine) && !used.contains(&(instance, id)) {
                used.push((instance, id));
            }
        }
        let number = FIRST_ID + used.iter().position(|&key| key == (instance, id))?;
        if number > 15 {
            return self.give_up(Some("a block has more barriers than gridsync leaves ids for"));
        }
        Some([number as u32, count.min(33) as u32, waits.into()])
    }
}

impl Run<'_> {
    fn ids_given(&self, thread: usize, instance: i64) -> Vec<i64> {
        let calls = self.calls.borrow();
        calls
            .iter()
            .filter(|call| (call.0, call.1) == (thread, instance))
            .map(|call| call.2)
            .collect()
    }
}
