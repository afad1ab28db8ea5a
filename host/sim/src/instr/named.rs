//! Named barriers.

use super::{block::NamedRound, state::State, thread::Status};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Meet, Site};
use gridsync_launch::FindingKind;

impl State {
    pub(crate) fn named(
        &mut self,
        me: usize,
        (id, threads): (u32, u32),
        (meet, vote): (Meet, bool),
        aligned: bool,
        site: Site,
    ) -> Step<()> {
        let (seat, per_block) = (self.seat_of(me), self.threads_per_block);
        let warp = (me - seat * per_block) / 32;
        let mut round = self.blocks[seat].named[id as usize].take().unwrap_or_default();
        round.gathering.resize_with(per_block.div_ceil(32), Vec::new);
        // Calls that may share a round have the same kind.
        let kind = if meet == Meet::Arrive { Meet::Sync } else { meet };
        let (count, first_kind, first_site) = *round.opened.get_or_insert((threads, kind, site));
        let broken = if count != threads {
            Some(format!("counts {threads} threads, in a round that counts {count}"))
        } else if first_kind != kind {
            Some("mixes a reduction with another kind of call in one round".into())
        } else {
            (round.warps >> warp & 1 == 1).then(|| "comes again before its round is over".into())
        };
        if let Some(rule) = broken {
            let (who, here, there) = (self.name(me), describe(site), describe(first_site));
            let report =
                format!("at barrier {id}, {who} in {here} {rule}. The round began in {there}");
            return fault(FindingKind::Rule, &[site, first_site], report);
        }
        // Aligned, the lanes of a warp are at one place, and so are all that wait.
        let lane = round.gathering[warp].first().map(|entry| entry.0);
        let waiter = (meet != Meet::Arrive).then(|| *round.first_waiter.get_or_insert(me));
        for fellow in lane.into_iter().chain(waiter).filter(|_| aligned) {
            if let Status::AtBarrier(other) = self.threads[fellow].status {
                self.same_place("an aligned barrier", (fellow, other), (me, site))?;
            }
        }
        self.threads[me].status = Status::AtBarrier(site);
        self.threads[me].polls.meet();
        round.gathering[warp].push((me, meet, vote));

        // A warp is counted when all its lanes have come.
        if round.gathering[warp].len() == (per_block - 32 * warp).min(32) {
            let lanes: Vec<_> = round.gathering[warp].iter().map(|entry| entry.0).collect();
            round.released.learn(&self.released_by(&lanes));
            round.warps |= 1 << warp;
            for (thread, meet, vote) in round.gathering[warp].drain(..) {
                if meet == Meet::Arrive {
                    self.wake(thread)
                } else {
                    round.waiting.push((thread, vote))
                }
            }
        }
        if 32 * round.warps.count_ones() == threads {
            let ayes = round.waiting.iter().filter(|entry| entry.1).count();
            let result = match meet {
                Meet::All => usize::from(ayes == round.waiting.len()),
                Meet::Any => usize::from(ayes > 0),
                _ => ayes,
            };
            for &(thread, _) in &round.waiting {
                // It includes all that the thread knew.
                self.threads[thread].observer.known = round.released.clone();
                self.threads[thread].result = result as u64;
                self.wake(thread);
            }
            let gathering = std::mem::take(&mut round.gathering);
            *round = NamedRound { gathering, ..NamedRound::default() };
        }
        self.blocks[seat].named[id as usize] = Some(round);
        Ok(())
    }
}
