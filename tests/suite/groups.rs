//! Groups of blocks, scans, rosters, flags and latches.

use crate::{
    Rig, cases,
    failure::{BRIEF, assert_usable, with_deadlines},
    outcome::{assert_races, finding, timeout},
};
use anyhow::Result;
use gridsync::launch::{self, FindingKind, Launcher};
use gridsync_device::abi::workspace::ROUND;
use gridsync_test_kernels::groups::*;

cases! {
    Both: groups_of_any_size_go_at_their_own_pace, a_groups_counter_and_tag_wrap, scans_keep_their_order,
        a_blocks_scan_adds_no_term_twice, blocks_drop_out_of_a_roster, flags_and_latches_need_no_zeroing, a_failure_names_who_was_awaited;
    Simulator: without_their_waits_they_race, a_deadlock_names_who_was_awaited;
}

const NOBODY: u32 = u32::MAX;

/// One kernel's settings.
#[derive(Clone, Copy)]
struct Run<'a> {
    rig: &'a Rig,
    blocks: u32,
    threads: u32,
    rounds: u32,
    sync: u32,
    culprit: u32,
}

impl<'a> Run<'a> {
    fn new(rig: &'a Rig, blocks: u32, threads: u32) -> Self {
        Self { rig, blocks, threads, rounds: rig.size(500, 4), sync: 1, culprit: NOBODY }
    }

    fn shape<P: Copy + 'static>(self, launcher: Launcher<P>) -> Launcher<P> {
        let launcher = launcher.blocks(self.blocks).threads(self.threads);
        if self.culprit == NOBODY { launcher } else { launcher.deadline(BRIEF) }
    }

    fn groups(self, size: u32) -> launch::Result<u32> {
        let slots = self.rig.device.scratch((self.blocks * self.threads) as usize)?;
        let launcher = self.shape(self.rig.kernel(group_ring())?);
        self.rig.faults(|faults| {
            launcher.launch((slots, size, self.rounds, self.sync, self.culprit, faults))
        })
    }

    fn roster(self) -> launch::Result<u32> {
        let (device, launcher) = (&self.rig.device, self.shape(self.rig.kernel(dwindles())?));
        let (slots, words) =
            (device.scratch((self.blocks * (self.rounds + 1)) as usize)?, device.scratch(1)?);
        let culprit = [self.culprit, if device.info().is_simulator() { 0 } else { 100 }];
        self.rig.faults(|faults| {
            launcher.launch((slots, words, self.rounds, self.sync, culprit, faults))
        })
    }

    /// The words start out set, and the same launch runs twice.
    fn signals(self) -> launch::Result<u32> {
        let (device, launcher) = (&self.rig.device, self.shape(self.rig.kernel(signalled())?));
        let mut words = device.upload(&vec![99; self.blocks as usize + 1])?;
        let slots = device.scratch((self.blocks * self.threads) as usize)?;
        self.rig.faults(|faults| {
            let call =
                launcher.call((&mut words, slots, self.rounds, self.sync, self.culprit, faults))?;
            call.run().and_then(|()| call.run())
        })
    }
}

fn groups_of_any_size_go_at_their_own_pace(rig: &Rig) -> Result<()> {
    let blocks = rig.size(3 * rig.blocks() + 1, 5);
    for (size, threads) in [(1, 33), (2, 64), (4, 1), (blocks / 2, 40), (blocks, 32)] {
        assert_eq!(Run::new(rig, blocks, threads).groups(size)?, 0, "groups of {size}");
    }
    assert_usable(rig)
}

fn a_groups_counter_and_tag_wrap(rig: &Rig) -> Result<()> {
    // The tag wraps in every group, in the longer ones only, or after them.
    for tags_left in [3, 7, 8, 9, 11] {
        let rig = rig.fresh(|simulator| simulator)?;
        let run = Run { rounds: 4, ..Run::new(&rig, 6, 2) };
        assert_eq!(run.groups(2)?, 0);
        // SAFETY: above the few tags used so far.
        unsafe { rig.device.fast_forward(0u32.wrapping_sub(ROUND), u32::MAX - tags_left) }?;
        assert_eq!([run.groups(2)?, Run { threads: 3, ..run }.groups(2)?], [0, 0]);
        assert_usable(&rig)?;
    }
    Ok(())
}

fn scans_keep_their_order(rig: &Rig) -> Result<()> {
    let large = [(rig.blocks(), 1024), (4 * rig.blocks(), 96)];
    for &(blocks, threads) in
        [(1, 70), (5, 1), (5, 2), (3, 180)].iter().chain(rig.size(&large[..], &[]))
    {
        let (all, rounds) = ((blocks * threads) as usize, rig.size(50, 3));
        for scope in 0..4 {
            let mut out = rig.device.zeros(all)?;
            rig.shaped(scans(), blocks, threads)?.launch((&mut out, scope, rounds))?;

            let maps: Vec<Affine> = (0..all).map(|thread| affine(thread, rounds - 1)).collect();
            let outer = maps.chunks([1, 1, 2, blocks][scope as usize] as usize * threads as usize);
            let mut expected = Vec::new();
            for part in outer.flat_map(|part| part.chunks(if scope == 0 { 32 } else { all })) {
                let (total, mut before) = (part.iter().copied().reduce(compose).unwrap(), None);
                for &map in part {
                    let inclusive = before.map_or(map, |before| compose(before, map));
                    expected.push([
                        before.replace(inclusive).unwrap_or_default(),
                        inclusive,
                        total,
                    ]);
                }
            }
            assert!(out.to_vec()? == expected, "scope {scope} of {blocks} × {threads}");
        }
    }
    Ok(())
}

fn a_blocks_scan_adds_no_term_twice(rig: &Rig) -> Result<()> {
    for threads in [32, 70, 96, 288] {
        let launcher = rig.shaped(scans_to_the_brim(), 1, threads)?;
        rig.faultless(|faults| launcher.launch((faults,)))?;
    }
    Ok(())
}

fn blocks_drop_out_of_a_roster(rig: &Rig) -> Result<()> {
    for (blocks, threads) in [(1, 3), (6, 70), (rig.size(4 * rig.blocks(), 5), 128)] {
        assert_eq!(Run::new(rig, blocks, threads).roster()?, 0);
    }
    Ok(())
}

fn flags_and_latches_need_no_zeroing(rig: &Rig) -> Result<()> {
    for (blocks, threads) in [(1, 3), (rig.blocks(), 70)] {
        assert_eq!(Run::new(rig, blocks, threads).signals()?, 0);
    }
    Ok(())
}

/// A group's, a roster's and a flag's wait, each let down by block 4 of 6.
fn let_down(rig: &Rig) -> [launch::Result<()>; 3] {
    let run = Run { culprit: 4, rounds: 4, ..Run::new(rig, 6, 40) };
    [run.groups(3), run.roster(), run.signals()].map(|outcome| outcome.map(drop))
}

fn a_failure_names_who_was_awaited(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    // Several blocks are stuck, each waiting for another, and any may be the first to give up.
    for timeout in let_down(&rig).map(timeout) {
        let seen = (timeout.round, timeout.number, &*timeout.missing_blocks);
        match &*timeout.call {
            "group.arrive_with" => assert_eq!(seen, (3, None, &[4][..])),
            "grid.all_reduce" => assert_eq!(seen, (3, None, &[3, 5][..])),
            "roster.sync" => assert_eq!(seen, (3, None, &[4][..])),
            "grid.roster" => assert!(seen.2.contains(&4), "{timeout}"),
            "flag.wait" => {
                assert_eq!(seen, (0, Some(if timeout.block == 4 { 0 } else { 4 }), &[][..]))
            }
            "latch.wait" => assert_eq!(seen, (0, Some(6), &[][..])),
            other => panic!("gave up in {other}"),
        }
    }
    let run = Run::new(&rig, 6, 40);
    assert_eq!([run.groups(3)?, run.roster()?, run.signals()?], [0; 3]);
    Ok(())
}

fn a_deadlock_names_who_was_awaited(rig: &Rig) -> Result<()> {
    let [group, roster, flag] = let_down(rig).map(finding);
    assert!((0..6).any(|block| stay(block, 1, 4) < 2), "a block has dropped out by then");
    for (found, call) in [(group, "group.arrive_with"), (roster, "roster.sync")] {
        assert_eq!(found.kind, FindingKind::Deadlock { missing_blocks: vec![4] }, "{found}");
        assert!(found.report.contains(&format!("Never arrived at `{call}`")), "{found}");
    }
    assert!(flag.report.contains("block 5: threads 0-39: waiting in `flag.wait`"), "{flag}");
    assert!(flag.report.contains("for number 4"), "{flag}");
    Ok(())
}

fn without_their_waits_they_race(rig: &Rig) -> Result<()> {
    let run = Run { sync: 0, ..Run::new(rig, 6, 8) };
    for outcome in [run.groups(2), run.roster(), run.signals()] {
        assert_races(outcome);
    }
    Ok(())
}
