//! The rules of the vector calls, in vectors that go as tagged words and in those that go through a barrier.

use crate::rig::{assert_says, finding, load, seeded};
use gridsync_device::{
    Acquire, DynamicShared, Global, GpuScope, Grid, Kernel, Max, Relaxed, Release, Shared, Sum,
    fence, kernel, wait_until,
};
use gridsync_launch::Result;

/// The words and the marks that each bug of a kernel gives, from bug 1. Bug 0 is none.
type Expected<'a> = &'a [(&'a str, &'a [&'a str])];

#[track_caller]
fn assert_finds(
    kernel: Kernel<(u32, Global<u32>)>,
    lengths: [usize; 2],
    expected: Expected<'_>,
) -> Result<()> {
    // The long vectors are slow, so those take one seed of each schedule and of each rate of stale loads.
    for (seed, len) in
        (0..16).map(|seed| (seed, lengths[0])).chain([0, 5, 10, 15].map(|seed| (seed, lengths[1])))
    {
        let device = seeded(seed);
        let launcher = load(&device, kernel).blocks(2).threads(34).dynamic_shared(4 * len);
        launcher.launch((0, &mut device.zeros(2)?))?;
        for (bug, (words, marks)) in (1..).zip(expected) {
            assert_says(&finding(launcher.launch((bug, &mut device.zeros(2)?))), words, marks);
        }
    }
    Ok(())
}

#[kernel]
unsafe fn gathers(grid: &mut Grid, bug: u32, _: Global<u32>, room: DynamicShared<u32>) {
    let (rank, warp, into) =
        (grid.thread_rank(), grid.block().warp().rank() as usize, room.part(0, 4));
    let mut gather = grid.begin_gather(room.len()); // @begin
    gather.send_range(5..if rank < 34 { room.len() } else { 5 }, |_| 1);
    if rank < 5 && (bug, rank) != (1, 3) {
        gather.send(rank, 1); // @send
    }
    if bug == 2 && rank < 34 {
        gather.send_range(2..3, |_| 1); // @again
    }
    let (start, at) = (if bug == 4 { warp } else { 0 }, if bug == 5 { warp } else { 0 });
    if bug == 6 {
        gather.receive_after(0, into, 0, || into.set(0, 1)); // @work
    } else if (bug, warp) != (3, 1) {
        gather.receive(start, room.part(at, 4)); // @receive
    }
}

#[test]
fn each_element_is_sent_once_and_a_block_receives_as_one() -> Result<()> {
    let expected: Expected<'_> = &[
        ("no thread has sent element 3,", &["receive"]),
        ("element 2 is sent twice", &["send", "again"]),
        ("`drop(gather)`", &["begin", "receive"]),
        ("for elements 1..5", &["receive", "receive"]),
        ("a slice from element 1 of dynamic", &["receive", "receive"]),
        ("is filling meanwhile", &["work"]),
    ];
    assert_finds(gathers(), [5, 7000], expected)
}

#[kernel]
unsafe fn scatters(grid: &mut Grid, bug: u32, _: Global<u32>, vector: DynamicShared<f32>) {
    let block = grid.block();
    for round in 0..2 {
        if (bug, round) != (2, 1) {
            block.indices(vector.len()).for_each(|index| vector.set(index, 1.0));
        }
        if bug == 3 {
            grid.sum_vector_within(*vector, 1.0 + block.rank() as f32); // @bound
        }
        let mine = grid.reduce_scatter(*vector, Sum); // @scatter
        if block.rank() == 0 {
            vector.get(mine.end - usize::from(bug != 1)); // @past
        }
        block.sync();
    }
}

#[test]
fn a_sum_has_one_bound_and_a_scatter_leaves_one_part() -> Result<()> {
    let words = "which `grid.reduce_scatter` at";
    assert_finds(
        scatters(),
        [9, 2100],
        &[(words, &["past"]), (words, &["scatter"]), ("a bound of its own", &["bound", "bound"])],
    )
}

/// Each bug leaves it to a vector call to order something that it does not promise to.
#[kernel]
unsafe fn leans(
    grid: &mut Grid,
    bug: u32,
    words: Global<u32>,
    vector: DynamicShared<u32>,
    note: Shared<u32, 1>,
) {
    let (block, rank, len) = (grid.block(), grid.thread_rank(), vector.len());
    let flag = words.atomic(1);
    if block.thread_rank() == 33 {
        note.set(0, 1); // @note
    }
    if rank == 0 {
        words.set(0, 1); // @write
    }
    let read_note = |_| note.get(0); // @noted
    match bug {
        1 => grid.all_gather(*vector, read_note),
        2 => grid.begin_gather(len).send_range(0..len * usize::from(block.rank() == 0), read_note),
        3 => {
            drop(grid.begin_gather::<u32>(len));
            read_note(0);
        }
        4 => grid.all_gather(*vector, |_| 1),
        5 => {
            block.indices(len).for_each(|index| vector.set(index, 1));
            grid.all_reduce_vector(*vector, Max);
        }
        // The call's fences are not the flag's.
        6 | 7 => {
            if rank == 0 && bug == 6 {
                flag.store(1, Release);
            } else if bug == 6 {
                wait_until(|| flag.load(Relaxed) == 1);
            }
            grid.begin_gather::<u32>(len).receive_with(0..0, |_, _| {});
            if rank == 0 {
                flag.store(1, Relaxed);
            } else if bug == 7 {
                wait_until(|| flag.load(Acquire) == 1);
            }
        }
        // The kernel's own fences count, even within the call.
        _ => {
            let mut gather = grid.begin_gather(len);
            gather.send_range(0..len * usize::from(block.rank() == 0), |_| 1);
            gather.receive_after(0, vector.part(0, 1), 0, || {
                read_note(0);
                if rank == 0 {
                    flag.store(1, Release);
                }
                wait_until(|| flag.load(Relaxed) == 1);
                fence(Acquire, GpuScope);
            });
        }
    }
    if bug == 0 || bug > 3 {
        words.get(0); // @read
    }
}

#[test]
fn a_call_orders_only_what_it_promises() -> Result<()> {
    let (within, between) =
        (("as it receives", &["note", "noted"][..]), ("a data race", &["write", "read"][..]));
    assert_finds(leans(), [4, 6200], &[within, within, within, between, between, between, between])
}
