//! The rules of channels, and of a group's last block.

use crate::rig::{assert_says, every_kind, finding, load};
use gridsync_device::{Global, Grid, Kernel, Relaxed, Shared, kernel};
use gridsync_launch::Result;

/// Bug 0 is none. For each other, `expected` has the report's words, and the marks of its lines unless it is a deadlock.
#[track_caller]
fn assert_finds(kernel: Kernel<(u32, Global<u32>)>, expected: &[(&str, &[&str])]) -> Result<()> {
    for device in every_kind() {
        let launcher = load(&device, kernel).blocks(4).threads(2);
        launcher.launch((0, &mut device.zeros(4)?))?;
        for (bug, (words, marks)) in (1..).zip(expected) {
            let found = finding(launcher.launch((bug, &mut device.zeros(4)?)));
            assert!(found.report.contains(words), "bug {bug}: {found}");
            if !marks.is_empty() {
                assert_says(&found, words, marks);
            }
        }
    }
    Ok(())
}

#[rustfmt::skip]
#[kernel]
unsafe fn halos(grid: &mut Grid, bug: u32, words: Global<u32>, into: Shared<u32, 2>) {
    let (me, rank, thread) = (grid.thread_rank(), grid.block().rank(), grid.block().thread_rank());
    let reach = if (bug, rank) == (1, 2) { 2 } else { 1 };
    let mut channels = [0, 1].map(|_| grid.neighbours(8, reach)); // @make
    for round in 1..=5 {
        let channel = &mut channels[usize::from((bug, me) == (2, 1))];
        if (round, me) == (1, 0) {
            words.set(0, 1); // @write
            words.atomic(1).store(1, Relaxed); // @store
        }
        let index = match (bug, round) {
            (3, 2) => me & !1,
            (4, 5) => (me + 2) % 8,
            _ => me,
        };
        channel.send(|out| { // @send
            if (bug, round, me) != (5, 5, 3) {
                out.set(index, round); // @set
            }
        });
        let next = (me + if bug == 6 { 4 } else { 2 }) % 8;
        if bug == 7 {
            channel.receive((next & !1) + thread as usize, into.part(0, 1)); // @receive
        } else {
            assert_eq!(channel.receive_at([next]), [round]); // @at
        }
        if (bug, me) == (8, 6) {
            words.get(0); // @read
        } else if (bug, round, me) == (9, 5, 6) {
            words.atomic(1).load(Relaxed); // @load
        }
    }
}

#[test]
fn an_element_has_one_sender_once_a_round() -> Result<()> {
    assert_finds(
        halos(),
        &[
            ("with arguments of its own", &["make", "make"]),
            ("on channel 1", &["send", "send"]),
            ("of channel 0 is sent twice", &["set", "set"]),
            ("is sent by two blocks", &["set", "set"]),
            ("Never sent in round 5 of channel 0: element 3,", &[]),
            ("beyond the channel's reach", &["at"]),
            ("a mismatch in what a block receives", &["receive", "receive"]),
            ("channels do not", &["write", "read"]),
            ("a stale load", &["store", "load", "at"]),
        ],
    )
}

/// Blocks 0 and 1 send, and the others receive.
#[rustfmt::skip]
#[kernel]
unsafe fn sums(grid: &mut Grid, bug: u32, _: Global<u32>, into: Shared<f32, 2>) {
    let (rank, thread) = (grid.block().rank(), grid.block().thread_rank());
    let bound = if (bug, rank) == (1, 1) { 4.0 } else { 1.0 };
    let mut channel = grid.sum_channel::<f32>(2, 0..2, 2..4, bound); // @sums
    for round in 1..=6 {
        if rank < 2 && (bug, rank, round) != (2, 1, 6) {
            channel.send(|out| { // @terms
                if (bug, rank, thread) != (3, 1, 1) {
                    out.add(if bug == 4 { 0 } else { thread }, 1.0); // @add
                }
            });
        } else if rank >= 2 && round > 3 && bug != 5 {
            let index = match (bug, round) {
                (6, 4) => Some(0),
                (7, 4) => None,
                _ => Some(thread),
            };
            let [sum] = channel.receive_with(|input| input.get([index])); // @with
            assert!(sum == 2.0 || index.is_none());
        } else if rank >= 2 && (bug, rank) != (5, 3) {
            channel.receive(*into);
            assert_eq!(into.get(1 - thread), 2.0);
        }
    }
}

#[test]
fn each_sender_gives_each_sum_one_term() -> Result<()> {
    assert_finds(
        sums(),
        &[
            ("a bound of its own", &["sums", "sums"]),
            ("Never sent in round 6 of channel 0: the terms of block 1,", &[]),
            ("no term to element 1", &["terms"]),
            ("element 0 of channel 0 gets two terms", &["add", "add"]),
            ("block 3: returned", &[]),
            ("sum 0 in round 4, which its block has already taken in round 4", &["with"]),
            ("in round 5, which its block has not taken in round 4", &["with"]),
        ],
    )
}

#[kernel]
unsafe fn last_of_two(grid: &mut Grid, bug: u32, words: Global<u32>) {
    let (rank, speaks) = (grid.block().rank(), grid.block().thread_rank() == 0);
    let write = || speaks.then(|| words.set(rank, 1)); // @part
    let is_last = grid.last_of_groups(2, |_| (bug != 1).then(write)).is_some();
    (bug == 1).then(write);
    if is_last != (bug == 2) {
        words.get(rank ^ if bug == 3 { 2 } else { 1 }); // @other
    }
}

#[test]
fn only_the_last_block_sees_its_group() -> Result<()> {
    let race = ("a data race", &["part", "other"][..]);
    assert_finds(last_of_two(), &[race, race, race])
}
