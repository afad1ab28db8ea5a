//! One launch, from its first block to its last.

use super::{
    deadlock,
    machine::{Simulation, TURN},
    overflow::Catcher,
    schedule::{Pace, Schedule},
    settings::Settings,
    stacks::{Stack, Stacks},
    switch::Pause,
    watchdog::Watchdog,
};
use crate::{
    instr::{FirstLooks, Rules, Staleness, State, Status},
    memory::{Area, Blanks, Recent, Role},
    report::{self, End, Fault, Step, describe, fault, stale_loads_note},
};
use corosensei::{Coroutine, CoroutineResult};
use gridsync_device::__machine::{begin_thread, with_machine};
use gridsync_launch::{
    DeviceInfo, Error, Finding, FindingKind, Panic, Result, SourceLine, backend::Job,
};

/// A device's settings, and what it keeps from one launch to the next.
pub(super) struct Runner {
    settings: Settings,
    random: fastrand::Rng,
    /// The seed, plus the launches so far. It picks the pace and the staleness.
    turn: u64,
    stacks: Option<Stacks>,
    blanks: Option<Blanks>,
    recent: Recent,
    /// Those of the last launch that succeeded and had any.
    pub(super) stale_loads: Vec<String>,
}

impl Runner {
    pub(super) fn new(settings: Settings, blanks: Option<Blanks>, recent: Recent) -> Self {
        let (random, turn) = (fastrand::Rng::with_seed(settings.seed), settings.seed);
        Self { settings, random, turn, stacks: None, blanks, recent, stale_loads: Vec::new() }
    }

    /// # Safety
    /// The job's parameters are those of a kernel that `#[kernel]` made, and its memory is valid.
    pub(super) unsafe fn launch(
        &mut self,
        kernel: &'static str,
        job: &Job<'_>,
        info: &DeviceInfo,
    ) -> Result<()> {
        let pace = Pace::ALL[self.turn as usize % Pace::ALL.len()];
        let rules = Rules {
            architecture: info.architecture,
            shared_per_block: info.shared_per_block,
            staleness: Staleness([4, 7, 2, 0][(self.turn / 4 % 4) as usize]),
            first_looks: if self.turn / 4 % 4 == 1 { FirstLooks::New } else { FirstLooks::Old },
            reports_stale_loads: !self.settings.tolerates_stale_loads,
            deadlines_pass: self.settings.deadlines_pass,
        };
        self.turn = self.turn.wrapping_add(1);
        let state = State::new(job, self.areas(job), self.recent.uses(), rules, self.random.fork());
        let (seats, count) = (state.blocks.len(), state.threads.len());
        let schedule = Schedule::new(pace, self.random.fork(), seats, state.threads_per_block);

        let stack_bytes = self.settings.stack_bytes(count);
        let stacks = self.stacks.take().filter(|stacks| stacks.serve(count, stack_bytes));
        let stacks = stacks.or_else(|| Stacks::map(count, stack_bytes));
        let bytes = count as u128 * stack_bytes as u128;
        let stacks = self.stacks.insert(stacks.ok_or(Error::OutOfMemory { bytes })?);

        let simulation = Simulation::new(state);
        let coroutines = (0..count).map(|_| None).collect();
        let mut run = Run { simulation: &simulation, job, schedule, stacks, coroutines };
        let (_quiet, _catcher) = (report::Quiet::new(), Catcher::new(&simulation.switch));
        let watchdog = Watchdog::new(&simulation.switch, self.settings.silent_seconds());
        let outcome = with_machine(&simulation, || run.complete(&self.settings));
        drop((watchdog, run));

        let mut state = simulation.state.borrow_mut();
        let stale_loads = state.stale_loads(simulation.current.get());
        // Whatever else went wrong may have come of the arbitrary value that was read.
        let mut end = match (outcome.err(), state.unwritten_read.take()) {
            (Some(end), _) if matches!(&*end, End::Fault(f) if f.kind == FindingKind::Race) => end,
            (_, Some(end)) | (Some(end), None) => end,
            (None, None) => {
                self.succeeded(&state, stale_loads);
                return Ok(());
            }
        };
        deadlock::mention_crews(&state, &mut end);
        Err(self.error(kernel, info, *end, stale_loads))
    }

    fn areas(&self, job: &Job<'_>) -> Vec<Area> {
        let mut areas: Vec<_> = job.buffers.iter().map(Area::argument).collect();
        for area in &mut areas {
            let whole = area.start..area.start + area.bytes;
            let zeros = self.blanks.iter().filter(|_| area.role == Role::Output);
            let lists: Vec<_> = zeros.chain([Blanks::uninitialized()]).collect();
            for blank in lists.iter().flat_map(|blanks| blanks.within(whole.clone())) {
                area.unwritten.add(blank.start - area.start..blank.end - area.start);
            }
        }
        areas
    }

    fn succeeded(&mut self, state: &State, stale_loads: Vec<String>) {
        if !stale_loads.is_empty() {
            self.stale_loads = stale_loads;
        }
        let areas = state.global.iter().map(|buffer| &buffer.area);
        self.recent.launched(areas.clone(), state.released_early);
        for area in areas {
            if matches!(area.role, Role::Output | Role::Global) {
                let lists = self.blanks.iter().chain([Blanks::uninitialized()]);
                lists.for_each(|blanks| blanks.remove(area.start..area.start + area.bytes));
            }
        }
    }

    fn error(
        &self,
        kernel: &'static str,
        info: &DeviceInfo,
        end: End,
        mut stale_loads: Vec<String>,
    ) -> Error {
        match end {
            End::Needs(needs) => Error::OldCard { kernel, card: info.architecture, needs },
            End::Refused(problem) => Error::Plan { kernel, problem },
            End::Panic(mut panic) => {
                panic.message += &stale_loads_note(&stale_loads);
                Error::Panic(Box::new(panic))
            }
            End::Fault(Fault { kind, mut report, sites }) => {
                // A race is a fault whatever the values.
                stale_loads.retain(|_| kind != FindingKind::Race);
                report += &stale_loads_note(&stale_loads);
                let lines = sites.iter().map(|site| site.location.into()).collect();
                let seed = self.settings.seed;
                Error::Simulation(Box::new(Finding { kernel, kind, report, lines, seed }))
            }
        }
    }
}

/// A thread's coroutine. One that has not finished is abandoned, as on a card, not unwound.
struct Running(Coroutine<(), Pause, Result<(), (String, SourceLine)>, Stack>);

impl Drop for Running {
    fn drop(&mut self) {
        // SAFETY: nothing outside a thread's stack points into it, and kernels are `no_std` code
        // that relies on no destructor.
        unsafe { self.0.force_reset() };
    }
}

struct Run<'a> {
    simulation: &'a Simulation,
    job: &'a Job<'a>,
    schedule: Schedule,
    stacks: &'a Stacks,
    coroutines: Vec<Option<Running>>,
}

impl Run<'_> {
    fn complete(&mut self, settings: &Settings) -> Step<()> {
        let limits = settings.step_limits(self.job.buffers);
        loop {
            let mut state = self.simulation.state.borrow_mut();
            if state.steps - self.simulation.since.get() > TURN {
                self.schedule.end_burst();
            }
            if let Some(thread) = self.schedule.next(&mut state.woken) {
                if state.steps > limits.in_all {
                    return deadlock::endless(&state, limits.in_all, "");
                } else if state.steps - state.last_work > limits.without_work {
                    return deadlock::endless(&state, limits.without_work, " that change nothing");
                }
                self.simulation.since.set(state.steps);
                drop(state);
                self.resume(thread, settings)?;
            } else if state.blocks.iter().all(|block| block.running == 0) {
                return state.check_outputs();
            } else if !(state.retry_loops()
                || settings.deadlines_pass && state.pass_deadline(self.job.launch.deadline_ns))
            {
                return deadlock::stuck(&state);
            }
        }
    }

    fn resume(&mut self, thread: usize, settings: &Settings) -> Step<()> {
        let (simulation, job) = (self.simulation, self.job);
        let coroutine = self.coroutines[thread].get_or_insert_with(|| {
            // SAFETY: the stack is this thread's alone. It and what the closure borrows outlive the
            // `Run`, which drops the coroutine. `launch`'s caller vouches for the job.
            Running(unsafe {
                Coroutine::with_stack_unchecked(self.stacks.take(thread), move |yielder, ()| {
                    simulation.switch.begin(yielder);
                    begin_thread();
                    report::catch(|| job.params.run_thread(job.launch))
                })
            })
        });
        simulation.current.set(thread);
        simulation.switches.set(self.schedule.steps);
        simulation.stack_floor.set(self.stacks.floor(thread));
        simulation.switch.show_life();
        simulation.switch.limit.set(self.stacks.limit(thread));
        let outcome = coroutine.0.resume(());
        simulation.switch.show_life();
        simulation.switch.limit.set(0);
        let status = match outcome {
            _ if self.stacks.has_overflowed(thread) => return self.overflow(thread),
            CoroutineResult::Yield(Pause::Switch) => return Ok(()),
            CoroutineResult::Yield(Pause::Overflow) => return self.overflow(thread),
            CoroutineResult::Yield(Pause::Silent) => {
                let state = simulation.state.borrow();
                return deadlock::silent(&state, thread, settings.silent_seconds());
            }
            CoroutineResult::Yield(Pause::End(end)) => return Err(end),
            CoroutineResult::Yield(Pause::Exit) => Status::Exited,
            CoroutineResult::Return(Ok(())) => Status::Returned,
            CoroutineResult::Return(Err((message, at))) => {
                let now = simulation.state.borrow().threads[thread].observer.now;
                let panic = Panic { message, at, block: now.block, thread: now.thread };
                return Err(Box::new(End::Panic(panic)));
            }
        };
        self.coroutines[thread] = None;
        simulation.state.borrow_mut().end_thread(thread, status)
    }

    fn overflow(&self, thread: usize) -> Step<()> {
        let state = self.simulation.state.borrow();
        let site = state.threads[thread].site;
        let report = format!(
            "{} has overflowed its stack of {} KiB{}. Raise `Simulator::stack_bytes`. A card gives \
             a thread at most 512 KiB",
            state.name(thread),
            self.stacks.bytes() >> 10,
            site.map_or(String::new(), |site| format!(", in or after {}", describe(site))),
        );
        fault(FindingKind::OutOfBounds, site.as_slice(), report)
    }
}
