//! The instruction interface, served from a thread's coroutine.

use super::switch::{Pause, Switch};
use crate::{
    instr::{State, Status, is_atomic},
    memory,
    report::Step,
};
use gridsync_device::{
    __machine::{
        Access, AsyncCopy, Call, Change, Collective, Machine, Order, Orders, Passing, Pool, Reach,
        Region, Register, ShareUse, Site, WarpOp,
    },
    abi::Wait,
};
use std::{
    cell::{Cell, RefCell},
    panic::Location,
};

/// The most steps that a thread takes before others may run.
pub(super) const TURN: u64 = 4096;

pub(super) struct Simulation {
    pub(super) state: RefCell<State>,
    pub(super) switch: Switch,
    /// The index of the running thread,
    pub(super) current: Cell<usize>,
    /// the step at which its turn began,
    pub(super) since: Cell<u64>,
    /// and the address below which its stack has too little room left to serve an instruction.
    pub(super) stack_floor: Cell<usize>,
    /// The scheduler's count.
    pub(super) switches: Cell<u64>,
    /// The launch was not made by a destructor during a panic of the host's.
    began_calm: bool,
}

impl Simulation {
    pub(super) fn new(state: State) -> Self {
        Self {
            state: RefCell::new(state),
            switch: Switch::new(),
            current: Cell::new(0),
            since: Cell::new(0),
            stack_floor: Cell::new(0),
            switches: Cell::new(0),
            began_calm: !std::thread::panicking(),
        }
    }

    /// Changes the state for the running thread. A fault ends the launch, so this never returns from
    /// one.
    #[inline]
    fn serve<T>(&self, change: impl FnOnce(&mut State, usize) -> Step<T>) -> T {
        self.switch.show_life();
        let here = 0u8;
        if (&raw const here as usize) < self.stack_floor.get() {
            self.switch.stop(Pause::Overflow);
        }
        let outcome = change(&mut self.state.borrow_mut(), self.current.get());
        outcome.unwrap_or_else(|end| self.switch.stop(Pause::End(end)))
    }

    /// Makes a change that leaves the caller waiting or ready, and lets others run.
    fn yield_after(&self, change: impl FnOnce(&mut State, usize) -> Step<()>) -> u64 {
        // Were a panicking thread to stop in a destructor, every other would seem to be panicking,
        // in later launches too. Its panic ends this launch.
        if self.began_calm && std::thread::panicking() {
            return 0;
        }
        self.serve(change);
        self.switch.pause(Pause::Switch);
        self.state.borrow().threads[self.current.get()].result
    }

    /// A step that leaves the caller waiting or ready.
    fn block_on(&self, site: Site, step: impl FnOnce(&mut State, usize) -> Step<()>) -> u64 {
        self.yield_after(|state, me| {
            state.count_step(me, Some(site));
            step(state, me)
        })
    }

    /// A step that does not wait. Others may run first if it is `atomic`. The order of other accesses
    /// needs no exploring, as the race detector sees past it.
    #[inline]
    fn step<T>(
        &self,
        site: Option<Site>,
        atomic: bool,
        step: impl FnOnce(&mut State, usize) -> Step<T>,
    ) -> T {
        self.switch.show_life();
        let steps = self.state.borrow_mut().count_step(self.current.get(), site);
        if atomic || steps - self.since.get() > TURN {
            self.yield_after(|state, me| {
                match site.filter(|_| atomic && state.threads[me].polls.is_spinning()) {
                    Some(site) => state.put_aside(me, site),
                    None => state.wake(me),
                }
                Ok(())
            });
        }
        self.serve(step)
    }

    #[inline]
    fn access<T>(&self, access: &Access, step: impl FnOnce(&mut State, usize) -> Step<T>) -> T {
        // Every thread uses the library's flags, at its entry and after each wait. Barriers order them.
        let is_flag = access.region == Region::Shared && memory::is_scratch(access.address);
        self.step(Some(access.site), is_atomic(access.order) && !is_flag, step)
    }
}

impl Machine for Simulation {
    fn register(&self, register: Register) -> u32 {
        // An endless loop may read registers, so this is no sign of life, and must leave no borrow behind
        // if it is cut short.
        // SAFETY: nothing changes the state before this returns.
        let state =
            unsafe { self.state.try_borrow_unguarded() }.expect("no instruction is under way");
        let now = state.threads[self.current.get()].observer.now;
        let along = |rank: u32, [x, y, _]: [u32; 3], axis| match axis {
            _ if rank < x => rank * u32::from(axis == 0),
            0 => rank % x,
            1 => rank / x % y,
            _ => rank / x / y,
        };
        match register {
            Register::Thread(axis) => along(now.thread, state.plan.threads.0, axis),
            Register::Threads(axis) => state.plan.threads.0[axis],
            Register::Block(axis) => along(now.block, state.plan.blocks.0, axis),
            Register::Blocks(axis) => state.plan.blocks.0[axis],
            Register::ClusterRank => now.block % state.plan.cluster,
            Register::ClusterBlocks => state.plan.cluster,
            Register::DynamicSharedBytes => state.plan.dynamic_shared as u32,
        }
    }

    fn load(&self, access: Access) -> [u64; 2] {
        self.access(&access, |state, me| state.load(me, &access))
    }

    fn store(&self, access: Access, bits: [u64; 2]) {
        self.access(&access, |state, me| state.store(me, &access, bits));
    }

    fn update(&self, access: Access, change: Change, observed: bool) -> u64 {
        self.access(&access, |state, me| state.update(me, &access, change, observed))
    }

    fn fence(&self, order: Order, reach: Reach, _: &'static Location<'static>) {
        self.step(None, false, |state, me| {
            state.threads[me].observer.fence(order, reach);
            if reach == Reach::Cluster { state.needs(90) } else { Ok(()) }
        });
    }

    fn declare_shared(&self, element: usize, len: usize) -> u64 {
        self.serve(|state, me| state.declare_shared(me, element, len))
    }

    fn dynamic_shared(&self, element: usize) -> u64 {
        self.serve(|state, me| Ok(state.dynamic_shared(me, element)))
    }

    fn block_barrier(&self, site: Site) {
        self.block_on(site, |state, me| state.block_barrier(me, site));
    }

    fn warp(&self, op: WarpOp, mask: u32, value: u32, site: Site) -> u32 {
        self.block_on(site, |state, me| state.warp(me, op, mask, value, site)) as u32
    }

    fn pool(&self, words: [u32; 6], needs: u32, site: Site) -> (usize, Pool) {
        self.block_on(site, |state, me| {
            state.needs(needs)?;
            state.threads[me].offered = words;
            state.warp(me, WarpOp::Pool, u32::MAX, 0, site)
        });
        // A thread that is unwinding has not waited, and gets zeros.
        self.serve(|state, me| {
            Ok((
                me % state.threads_per_block % 32,
                state.threads[me].pool.take().unwrap_or_default(),
            ))
        })
    }

    fn async_copy(&self, op: AsyncCopy, site: Site) {
        self.step(Some(site), false, |state, me| state.async_copy(me, op, site));
    }

    fn scratch(&self) -> u64 {
        memory::SCRATCH
    }

    fn begin_collective(&self, call: Call, site: Site) {
        self.serve(|state, me| state.begin_collective(me, call, site));
    }

    fn promise(&self, orders: Orders) -> Orders {
        self.serve(|state, me| Ok(state.promise(me, orders)))
    }

    fn pass(&self, what: Passing, site: Site) {
        self.serve(|state, me| state.pass(me, what, site));
    }

    fn use_share(&self, how: ShareUse, address: u64, runs: usize, site: Site, within: Site) {
        self.serve(|state, me| {
            let (now, each) = (state.threads[me].observer.now, state.threads_per_block);
            let rank = now.block as usize * each + now.thread as usize;
            let threads = state.plan.blocks.count() as usize * each;
            state.shares.note((rank, threads), how, (address, runs), (site, within));
            Ok(())
        });
    }

    fn await_previous_launch(&self) {
        self.serve(|state, me| {
            state.threads[me].has_waited = true;
            Ok(())
        });
    }

    fn release_next_launch(&self) {
        self.serve(|state, me| {
            state.released_early |= !state.threads[me].has_waited;
            Ok(())
        });
    }

    fn collective(&self, op: Collective, site: Site) -> u64 {
        match op {
            Collective::Named { meet, aligned, id, threads, vote } => self
                .block_on(site, |state, me| {
                    state.named(me, (id, threads), (meet, vote), aligned, site)
                }),
            Collective::ClusterArrive => {
                self.block_on(site, |state, me| state.cluster_arrive(me, site))
            }
            Collective::ClusterWait => self.block_on(site, |state, me| {
                state.cluster_wait(me, site);
                Ok(())
            }),
            Collective::MapToPeer { address, rank } => memory::in_peer(address, rank),
            _ => self.step(Some(site), true, |state, me| asynchronous(state, me, op, site)),
        }
    }

    fn poll_failed(&self, wait: Wait, site: Site) {
        self.block_on(site, |state, me| {
            state.poll_failed(me, wait, site);
            Ok(())
        });
    }

    fn cycles(&self) -> u32 {
        self.switch.show_life();
        (self.switches.get() << 8) as u32
    }

    fn nanoseconds(&self) -> u64 {
        self.step(None, false, |state, me| {
            state.nanoseconds = state.nanoseconds.saturating_add(state.leap);
            state.threads[me].polls.interrupt();
            Ok(state.nanoseconds.saturating_add(state.threads[me].slept))
        })
    }

    fn sleep(&self, nanoseconds: u32) {
        self.yield_after(|state, me| {
            let nanoseconds = nanoseconds.min(1_000_000);
            state.count_step(me, None);
            state.threads[me].status = Status::Ready;
            state.threads[me].slept += u64::from(nanoseconds);
            state.woken.push((me, nanoseconds));
            Ok(())
        });
    }

    fn exit(&self) -> ! {
        self.switch.stop(Pause::Exit)
    }
}

/// An instruction of an mbarrier or a bulk copy, none of which waits.
fn asynchronous(state: &mut State, me: usize, op: Collective, site: Site) -> Step<u64> {
    match op {
        Collective::Arrive { barrier, how, reach } => {
            return state.mbarrier_arrive(me, barrier, how, reach, site);
        }
        Collective::Test { barrier, phase, reach, linger } => {
            // The library's own waits linger only where the card can.
            if linger && site.what == "mbarrier.test" {
                state.needs(90)?;
            }
            return state.mbarrier_test(me, barrier, phase, reach, site).map(u64::from);
        }
        Collective::Init { barrier, count } => {
            state.reset_mbarrier(me, barrier, Some(count), site)?
        }
        Collective::Invalidate { barrier } => state.reset_mbarrier(me, barrier, None, site)?,
        Collective::ProxyFence => state.proxy_fence(me),
        Collective::BulkLoad { to, from, bytes, barrier, .. } => {
            state.bulk_load(me, (to, from, bytes), barrier, site)?
        }
        Collective::BulkStore { to, from, bytes } => {
            state.bulk_store(me, (to, from, bytes), site)?
        }
        Collective::BulkWait { pending, written } => {
            state.needs(90)?;
            state.bulk_wait(me, pending, written)
        }
        // The barrier that follows an init's fence releases too. The caller serves the rest.
        _ => {}
    }
    Ok(0)
}
