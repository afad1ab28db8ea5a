//! Races that a schedule could hide.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{
    Acquire, Block, Global, GpuScope, Grid, Mbarriers, Relaxed, Release, Shared,
    atomic::BlockScope, fence, kernel, wait_until,
};
use gridsync_launch::{Device, Error, FindingKind, Result};
use gridsync_sim::Simulator;

/// Block 1 reads in the stage in which block 0 writes. Block 0 may reach the next barrier before
/// block 1 has left the last.
#[kernel]
unsafe fn same_stage(grid: &mut Grid, cell: Global<u32>) {
    grid.sync();
    if grid.block().rank() == 0 {
        cell.set(0, 1); // @stage write
    } else {
        cell.get(0); // @stage read
    }
    grid.sync();
}

#[test]
fn a_fast_blocks_next_arrival_hides_no_race() {
    // Seeds 12 to 15 give the library's loads no old value.
    for device in (0..12).map(seeded) {
        let launcher = load(&device, same_stage()).blocks(2).threads(1);
        let found = finding(launcher.launch((&mut device.zeros(1).unwrap(),)));
        assert_says(&found, "a data race", &["stage write", "stage read"]);
    }
}

/// The same between the phases of an mbarrier.
#[kernel(min_arch = 80)]
unsafe fn same_phase(block: Block, room: Mbarriers<1>, cell: Shared<u32, 1>) {
    let [mut barrier] = room.init(block, [2]);
    barrier.arrive();
    barrier.wait();
    if block.thread_rank() == 0 {
        cell.set(0, 1); // @phase write
    } else {
        cell.get(0); // @phase read
    }
    barrier.arrive();
    barrier.wait();
}

#[test]
fn an_arrival_in_the_next_phase_hides_no_race() {
    for device in every_kind() {
        let found = finding(load(&device, same_phase()).blocks(1).threads(2).launch(()));
        assert_says(&found, "a data race", &["phase write", "phase read"]);
    }
}

/// Block 1 looks at the flag once, and reads the data whatever it saw.
#[kernel]
unsafe fn does_not_wait(block: Block, words: Global<u32>) {
    if block.rank() == 0 {
        words.set(0, 1);
        words.atomic(1).store(1, Release);
    } else {
        words.atomic(1).load(Acquire);
        words.get(0);
    }
}

#[test]
fn explore_gives_the_first_seed_that_shows_a_race() {
    let run = |device: &Device| -> Result<()> {
        load(device, does_not_wait()).blocks(2).threads(1).launch((&mut device.zeros(2)?,))
    };
    let fails: Vec<bool> = (0..64).map(|seed| run(&seeded(seed)).is_err()).collect();
    let lucky = fails.iter().position(|&fails| !fails).expect("some schedule orders the two");
    let next = (lucky..).find(|&seed| fails[seed]).unwrap() as u64;

    let from_lucky = Simulator::new().seed(lucky as u64);
    from_lucky.explore(next - lucky as u64, |device| Ok(run(device)?)).unwrap();
    let failure = from_lucky.explore(64, |device| Ok(run(device)?)).unwrap_err();
    let Some(Error::Simulation(found)) = failure.error.downcast_ref() else { panic!("{failure}") };
    assert_eq!((failure.seed, found.seed, &found.kind), (next, next, &FindingKind::Race));
}

/// Block 0 passes a word to block 1 behind a flag, with the one `flaw`.
#[kernel]
unsafe fn hands_over(block: Block, flaw: u32, words: Global<u32>) {
    // SAFETY: it is the planted bug, and only the simulator runs it.
    let (flag, narrow) = (words.atomic(1), unsafe { words.atomic(1).within(BlockScope) });
    if block.rank() == 0 {
        words.set(0, 1);
        match flaw {
            0 => {}
            1 => fence(Release, BlockScope),
            _ => fence(Release, GpuScope),
        }
        return flag.store(1, Relaxed);
    }
    wait_until(|| if flaw == 3 { narrow.load(Acquire) } else { flag.load(Relaxed) } == 1);
    words.get(0);
}

#[test]
fn a_race_behind_a_flag_says_what_the_flag_lacks() -> Result<()> {
    let flaws = [
        "no `Release`",
        "release has too narrow a scope",
        "no `Acquire`",
        "too narrow to hold the other",
    ];
    for device in every_kind() {
        for (flaw, words) in (0..).zip(flaws) {
            let found = finding(
                load(&device, hands_over())
                    .blocks(2)
                    .threads(1)
                    .launch((flaw, &mut device.zeros(2)?)),
            );
            assert!(found.report.contains(words), "{found}");
        }
    }
    Ok(())
}
