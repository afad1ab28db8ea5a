//! Loads that get old values.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{
    Acquire, Backoff, Block, Global, Grid, Max, Relaxed, Release, Sum, kernel, wait_until,
};
use gridsync_launch::{Device, Error, FindingKind, Result};
use gridsync_sim::Simulator;

const RELAXED: u32 = 0;
const ORDERED: u32 = 1;
const ASSERTING: u32 = 2;
const ONE_LOOK: u32 = 3;
const WAIT_UNTIL: u32 = 4;

/// Block 0 writes 42 and sets a flag. Block 1 waits for the flag, and copies the 42.
#[kernel]
unsafe fn message(block: Block, words: Global<u32>, how: u32) {
    let (data, flag) = (words.atomic(0), words.atomic(1));
    if block.rank() == 0 {
        data.store(42, Relaxed); // @data
        if how == ORDERED {
            flag.store(1, Release)
        } else {
            flag.store(1, Relaxed)
        }
        return;
    }
    if how == ORDERED {
        while flag.load(Acquire) == 0 {}
    } else if how == ONE_LOOK {
        if flag.load(Relaxed) == 0 {
            return words.set(2, 42);
        }
    } else if how == WAIT_UNTIL {
        wait_until(|| flag.load(Relaxed) != 0);
    } else {
        while flag.load(Relaxed) == 0 {} // @flag
    }
    let value = data.load(Relaxed); // @copy
    assert!(how != ASSERTING || value == 42);
    words.set(2, value);
}

fn send(device: &Device, how: u32) -> Result<u32> {
    let mut words = device.zeros(3)?;
    load(device, message()).blocks(2).threads(1).launch((&mut words, how))?;
    Ok(words.to_vec()?[2])
}

#[test]
fn a_relaxed_flag_is_reported_with_the_write_that_was_missed() {
    let mut reports = 0;
    for device in every_kind() {
        assert_eq!(send(&device, ORDERED).unwrap(), 42);
    }
    for outcome in every_kind().map(|device| send(&device, RELAXED)).filter(Result::is_err) {
        let found = finding(outcome.map(drop));
        assert_eq!(found.kind, FindingKind::Race);
        let words = "read 0x0 from element 0 of `words` (argument 1), and missed the write of 0x2a";
        assert_says(&found, words, &["data", "flag", "copy"]);
        reports += 1;
    }
    assert!(reports >= 12, "{reports}");
}

#[test]
fn a_wait_for_a_relaxed_flag_is_reported_on_twelve_seeds_of_every_sixteen() {
    for seed in (0..160).filter(|seed| !(4..8).contains(&(seed % 16))) {
        for how in [RELAXED, WAIT_UNTIL] {
            assert_eq!(
                finding(send(&seeded(seed), how).map(drop)).kind,
                FindingKind::Race,
                "{seed}"
            );
        }
    }
}

#[test]
fn one_look_at_a_relaxed_flag_gives_old_data_on_some_seeds() {
    let wrong = (0..64).filter(|&seed| send(&seeded(seed), ONE_LOOK).unwrap() != 42).count();
    assert!(wrong >= 4, "{wrong}");
}

#[test]
fn a_tolerated_stale_load_is_named_when_something_else_fails() {
    let simulator = Simulator::new().seed(0).tolerate_stale_loads();
    let wrong = simulator.explore(32, |device| match send(device, RELAXED)? {
        42 => Ok(()),
        other => Err(format!("got {other}").into()),
    });
    let text = wrong.unwrap_err().to_string();
    assert!(text.contains("got 0") && text.contains("missed the write of 0x2a"), "{text}");

    let failure =
        simulator.explore(32, |device| Ok(send(device, ASSERTING).map(drop)?)).unwrap_err();
    let Some(Error::Panic(panic)) = failure.error.downcast_ref() else { panic!("{failure}") };
    assert!(panic.message.contains("missed the write of 0x2a by thread 0 of block 0"), "{panic}");
}

/// Each thread writes its slot, and after an all-reduce copies that of the next block.
#[kernel]
unsafe fn stages(grid: &mut Grid, slots: Global<u32>, copies: Global<u32>, ordered: u32) {
    let (me, next) = (grid.thread_rank(), grid.thread_rank() + grid.block().threads() as usize);
    slots.atomic(me).store(7, Relaxed); // @first stage
    if ordered != 0 {
        grid.all_reduce_and_sync(1u32, Sum);
    } else {
        grid.all_reduce(1u32, Sum); // @between
    }
    copies.set(me, slots.atomic(next % grid.threads()).load(Relaxed)); // @second stage
}

#[test]
fn an_all_reduce_between_stages_is_reported_on_every_seed() {
    for device in every_kind() {
        let run = |ordered| {
            let (mut slots, mut copies) = (device.zeros(120)?, device.zeros(120)?);
            let launcher = load(&device, stages()).blocks(3).threads(40);
            launcher.launch((&mut slots, &mut copies, ordered))?;
            assert_eq!(copies.to_vec()?, [7; 120]);
            Ok(())
        };
        let marks = ["first stage", "between", "second stage"];
        assert_says(&finding(run(0)), "a stale load", &marks);
        run(1).unwrap();
    }
}

/// Uses of relaxed atomics to which old values do no harm.
#[kernel]
unsafe fn harmless(grid: &mut Grid, words: Global<u32>, best: Global<f32>, out: Global<u32>) {
    let (block, me) = (grid.block(), grid.thread_rank());
    // A load that only spares a write.
    for step in 0..8 {
        let (cell, value) = (best.atomic(step % 4), ((me * 7 + step) % 50) as f32);
        if cell.load(Relaxed) < value {
            cell.max(value, Relaxed);
        }
    }
    // Words that are their own flags, each waited for.
    if me == 0 {
        (0..8).for_each(|i| words.atomic(i).store(i as u32 + 1, Relaxed));
    } else if block.thread_rank() == 0 {
        while words.atomic(7).load(Relaxed) == 0 {}
        while (0..6).map(|i| words.atomic(i).load(Relaxed)).product::<u32>() == 0 {}
    }
    // A block that polls as one, after a wait that orders nothing.
    grid.all_reduce(0u32, Sum);
    while block.all_reduce(words.atomic(6).load(Relaxed), Max) == 0 {}
    out.atomic(0).add(1, Relaxed);
}

#[test]
fn old_values_that_do_no_harm_are_not_reported() -> Result<()> {
    for device in (0..96).map(seeded) {
        let (mut words, mut best, mut out) = (device.zeros(8)?, device.zeros(4)?, device.zeros(1)?);
        load(&device, harmless())
            .blocks(3)
            .threads(33)
            .launch((&mut words, &mut best, &mut out))?;
        assert_eq!((best.to_vec()?, out.to_vec()?), (vec![49.0; 4], vec![99]));
    }
    Ok(())
}

/// The clock is read after every poll, and a poll that kept getting an old value would time out.
#[kernel]
unsafe fn sleepy(grid: &mut Grid) {
    grid.set_backoff(Backoff::Sleep { nanoseconds: 1_000_000 });
    grid.sync();
    grid.all_reduce_and_sync(1u32, Sum);
}

#[test]
fn a_wait_that_sleeps_gets_the_new_value() -> Result<()> {
    every_kind().try_for_each(|device| load(&device, sleepy()).threads(2).launch(()))
}
