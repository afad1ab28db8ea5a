//! Buffers that are dealt to all the threads of the grid, which a part of them can cover only in part.

use crate::{
    memory::{Area, Place},
    report::{Step, describe, fault},
};
use gridsync_device::__machine::{ShareUse, Site};
use gridsync_launch::{FindingKind, backend::ranges};
use rustc_hash::FxHashMap;
use std::panic::Location;

/// A buffer's address and runs, whether it is read, and the call whose closure does that. So what the whole grid has
/// done does not excuse a crew or a task.
type Key = (u64, usize, bool, &'static Location<'static>);

#[derive(Default)]
pub(crate) struct Shares(FxHashMap<Key, Deal>);

struct Deal {
    /// A bit for each thread that owns a run, set until it has used its share.
    absent: Vec<u64>,
    owners: usize,
    /// How many deals had been begun before it, and its first call.
    first: (usize, Site),
}

impl Deal {
    fn absentees(&self) -> impl Iterator<Item = usize> {
        (0..self.owners).filter(|rank| self.absent[rank / 64] >> (rank % 64) & 1 != 0)
    }
}

impl Shares {
    /// Notes a call by the thread `rank` of a grid of `threads`.
    pub(crate) fn note(
        &mut self,
        (rank, threads): (usize, usize),
        how: ShareUse,
        (address, runs): (u64, usize),
        (site, within): (Site, Site),
    ) {
        let (owners, begun) = (runs.min(threads), self.0.len());
        let new =
            || Deal { absent: vec![u64::MAX; owners.div_ceil(64)], owners, first: (begun, site) };
        let key = (address, runs, how == ShareUse::Reads, within.location);
        let deal = self.0.entry(key).or_insert_with(new);
        if rank < owners {
            deal.absent[rank / 64] &= !(1 << (rank % 64));
        }
    }

    /// Checks, when every block has ended, that no thread has left out its share of any of `areas`.
    pub(super) fn check<'a>(
        &self,
        threads_per_block: usize,
        mut areas: impl Iterator<Item = &'a Area>,
    ) -> Step<()> {
        let partial = self.0.iter().filter(|(_, deal)| deal.absentees().next().is_some());
        let begun = partial.map(|(key, deal)| (deal.first, key.0 as Place, deal));
        // The earliest, as the map's order follows the host's addresses.
        let earliest = begun.min_by_key(|&((begun, site), ..)| (begun, site.location));
        let Some(((_, site), start, deal)) = earliest else { return Ok(()) };
        let area = areas.find(|area| area.holds(start, 1));
        let absent: Vec<_> = deal.absentees().collect();
        let block = absent[0] / threads_per_block;
        let of_block = absent.iter().take_while(|&rank| rank / threads_per_block == block);
        let report = format!(
            "{} covers only part of {}. That is dealt to all the threads of the grid, and {} that have a \
             share did not make the call, first {} of block {block}. In a crew, a task or any other part \
             of the grid, take a `Global` or an `Input`, and divide it with that part's `indices`",
            describe(site),
            area.map_or("a buffer", |area| &area.name),
            absent.len(),
            ranges("thread", of_block.map(|rank| (rank % threads_per_block) as u32)),
        );
        fault(FindingKind::Rule, &[site], report)
    }
}
