//! How blocks begin and end.

use super::{
    atomic::REMEMBERED,
    block::Block,
    state::{Rules, State},
    thread::{Status, Thread},
};
use crate::{
    memory::{Area, Role, Use},
    race::{Observer, Watched},
    report::{End, Step, fault},
};
use gridsync_device::abi::{Annex, Mailbox, workspace};
use gridsync_launch::{FindingKind, backend::Job};

impl State {
    /// A launch with as many blocks seated as fit, and an area for each of its `buffers`.
    pub(crate) fn new(
        job: &Job<'_>,
        buffers: Vec<Area>,
        earlier: Vec<Use>,
        rules: Rules,
        mut random: fastrand::Rng,
    ) -> Self {
        let plan = job.plan;
        let seats = plan.blocks.count().min(plan.resident_blocks) as usize;
        let threads_per_block = plan.threads.count() as usize;
        // A card promises no order in which blocks begin.
        let mut clusters: Vec<u32> =
            (0..plan.blocks.count()).step_by(plan.cluster as usize).collect();
        random.shuffle(&mut clusters);
        let unstarted =
            clusters.iter().flat_map(|&first| (first..first + plan.cluster).rev()).collect();
        let own = [
            Area::at("the workspace", Role::Workspace, job.launch.workspace, workspace::BYTES),
            Area::at("the mailbox", Role::Mailbox, job.launch.mailbox, size_of::<Mailbox>()),
        ];
        let annexes = Annex::ALL.map(|annex| {
            let address = job.launch.annexes[annex as usize];
            Area::at("the workspace", Role::Workspace, address, annex.bytes())
        });
        let mut state = Self {
            plan,
            rules,
            threads_per_block,
            threads: (0..seats * threads_per_block).map(|_| Thread::default()).collect(),
            blocks: (0..seats).map(|_| Block::default()).collect(),
            unstarted,
            random,
            woken: Vec::new(),
            global: buffers.into_iter().chain(own).chain(annexes).map(Watched::from).collect(),
            mailbox: job.launch.mailbox as usize,
            watchers: Default::default(),
            waits: 0,
            calls: Default::default(),
            gathers: Default::default(),
            sent: Default::default(),
            taken: Default::default(),
            shares: Default::default(),
            earlier,
            released_early: false,
            atomic_writers: Default::default(),
            stale: Vec::new(),
            unwritten_read: None,
            steps: 0,
            last_progress: 0,
            last_work: 0,
            nanoseconds: 0,
            leap: 0,
        };
        (0..seats).step_by(plan.cluster as usize).for_each(|seat| state.start_cluster(seat));
        state
    }

    /// Seats the next cluster, if there is one, from the seat `first`.
    fn start_cluster(&mut self, first: usize) {
        for seat in first..first + self.plan.cluster as usize {
            let Some(rank) = self.unstarted.pop() else { return };
            let shared =
                vec![Area::shared(0, self.plan.dynamic_shared, 1, &mut self.random).into()];
            self.blocks[seat] =
                Block { rank, running: self.threads_per_block, shared, ..Block::default() };
            for (within, thread) in (0..).zip(self.threads_in(seat)) {
                let observer = Observer::new(rank, within, self.plan.cluster);
                self.threads[thread] = Thread { observer, ..Thread::default() };
                self.wake(thread);
            }
        }
    }

    pub(crate) fn end_thread(&mut self, thread: usize, status: Status) -> Step<()> {
        let seat = self.seat_of(thread);
        if status == Status::Returned {
            self.check_return(thread)?;
        }
        self.threads[thread].status = status;
        (self.last_progress, self.last_work) = (self.steps, self.steps);
        self.blocks[seat].running -= 1;
        if status == Status::Exited {
            self.blocks[seat].exited += 1;
            self.open_block_barrier(seat);
            self.open_cluster_barrier(thread);
        }
        let block = &self.blocks[seat];
        if block.running == 0 && block.exited == 0 {
            let loads = block.mbarriers.values().filter_map(|counts| counts.load_in_flight());
            // The least, as the map's order follows the host's addresses.
            if let Some((issuer, site)) = loads.min_by_key(|load| (load.0, load.1.location)) {
                let rule = "began a load, and its block has ended without waiting for it";
                return self.broken(issuer, site, rule);
            }
        }
        let cluster = self.cluster_of(thread);
        if self.blocks[cluster.clone()].iter().all(|block| block.running == 0) {
            self.start_cluster(cluster.start);
        }
        Ok(())
    }

    fn check_return(&mut self, thread: usize) -> Step<()> {
        self.check_has_waited(thread)?;
        if let Some(site) = self.threads[thread].stores.unread() {
            return self.broken(
                thread,
                site,
                "began a store, and has ended without waiting for it",
            );
        }
        for (place, load) in std::mem::take(&mut self.threads[thread].stale) {
            // A block that polls as one leaves its loop when any of its threads has got the news.
            let line = load.load.site.location.line();
            let fresh = self.blocks[self.seat_of(thread)].fresh.get(&(place, line));
            if let Some(fault) = load.fault().filter(|_| fresh != Some(&load.missed.bits)) {
                return Err(Box::new(End::Fault(fault)));
            }
            if self.stale.len() == REMEMBERED {
                self.stale.remove(0);
            }
            self.stale.push(load);
        }
        Ok(())
    }

    /// Checks, when every block has ended, that each output has a value throughout, and that no share was left out.
    pub(crate) fn check_outputs(&self) -> Step<()> {
        for Watched { area, .. } in self.global.iter().filter(|all| all.area.role == Role::Output) {
            if let Some(offset) = area.unwritten.first_in(0..area.bytes) {
                let advice = match area.last_write.map(|site| site.what) {
                    None => "The kernel has written none of it",
                    Some("tile.store") => {
                        "Some block must store each tile, at its full length and under its own turn"
                    }
                    Some("OnChip::map") => {
                        "An `OnChip` gives the output its values only in `store` or `map_and_store`"
                    }
                    Some("OnChip::store") => {
                        "Each element belongs to one thread, so every thread must call `store`"
                    }
                    Some(_) => {
                        "Each element belongs to one thread, so every thread must call `fill`"
                    }
                };
                let report = format!(
                    "an output is left partly unwritten: nothing has written {}, of {} elements. {advice}",
                    area.element_at(area.start + offset),
                    area.bytes / area.element,
                );
                return fault(FindingKind::Rule, &[], report);
            }
        }
        self.shares.check(self.threads_per_block, self.global.iter().map(|buffer| &buffer.area))
    }
}
