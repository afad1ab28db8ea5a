//! Groups of blocks, scans, rosters, flags and latches. With `sync` zero, each leaves out the wait that
//! it tests. The block `culprit`, if there is one, lets the others down.

use crate::{hash, timed::report};
use gridsync_device::{Block, Global, Grid, Output, Sum, kernel, sleep};

/// The ring check within groups of `size` blocks, and then of one more. Group g makes `rounds + g`
/// rounds. The grid reduces before and between, on the same tables.
#[kernel(max_threads = 1024)]
pub unsafe fn group_ring(
    grid: &mut Grid,
    slots: Global<u32>,
    size: u32,
    rounds: u32,
    sync: u32,
    culprit: u32,
    faults: Global<u32>,
) {
    let (block, me, mut wrong) = (grid.block(), grid.thread_rank(), false);
    for size in size..size + 2 {
        wrong |= grid.all_reduce(size, Sum) != size * grid.threads() as u32;
        grid.groups_of(size, |group| {
            let (first, threads) = (me - group.thread_rank(), group.threads() as u32);
            let next = first + (group.thread_rank() + block.threads() as usize) % group.threads();
            wrong |= group.rank() * size + group.block_rank() != block.rank();
            for round in 1..=rounds + group.rank() {
                if round == 2 && block.rank() == culprit {
                    return;
                }
                sleep(hash(round, block.rank()) % 300);
                let stamp = round << 8 | size;
                slots.set(me, stamp);
                match round % 2 {
                    _ if sync == 0 => {}
                    1 => group.sync(),
                    _ => {
                        let reduction = group.arrive_with(u64::from(stamp), Sum);
                        wrong |= block.all_reduce(1, Sum) != block.threads();
                        wrong |= reduction.wait() != u64::from(stamp) * u64::from(threads);
                    }
                }
                wrong |= slots.get(next) != stamp;
                wrong |= group.all_reduce_and_sync(round, Sum) != round * threads;
            }
        });
    }
    report(faults, wrong);
}

/// The map `x ↦ ax + b`.
pub type Affine = [u32; 2];

/// One map and then another. The order matters.
#[inline(always)]
pub fn compose(first: Affine, second: Affine) -> Affine {
    [first[0].wrapping_mul(second[0]), first[1].wrapping_mul(second[0]).wrapping_add(second[1])]
}

/// A thread's map in a round.
#[inline(always)]
pub fn affine(thread: usize, round: u32) -> Affine {
    [hash(thread as u32, round) | 1, hash(round, thread as u32)]
}

/// The last of `rounds` scans over a warp (`scope` 0), a block (1), a group of two blocks (2) or the
/// grid: exclusive or zeros, inclusive, total.
#[kernel(max_threads = 1024)]
pub unsafe fn scans(grid: &mut Grid, out: Output<[Affine; 3]>, scope: u32, rounds: u32) {
    let (block, me) = (grid.block(), grid.thread_rank());
    for round in 0..rounds {
        sleep(hash(round, block.rank()) % 300);
        let mine = affine(me, round);
        let scan = match scope {
            0 => block.warp().scan(mine, compose),
            1 => block.scan(mine, compose),
            2 => grid.groups_of(2, |group| group.scan(mine, compose)),
            _ => grid.scan(mine, compose),
        };
        let total = block.broadcast(scan.total, if scope == 0 { 0 } else { block.threads() - 1 });
        let total = if scope == 0 { scan.total } else { total };
        out.fill(|_| [scan.exclusive.unwrap_or_default(), scan.inclusive, total]);
    }
}

/// Only the last thread has a term, which would overflow if it were added twice.
#[kernel(max_threads = 1024)]
pub unsafe fn scans_to_the_brim(block: Block, faults: Global<u32>) {
    let term = if block.thread_rank() + 1 == block.threads() { u32::MAX } else { 0 };
    let scan = block.scan(term, |a: u32, b: u32| a.checked_add(b).unwrap());
    report(faults, (scan.inclusive, scan.total) != (term, u32::MAX));
}

/// The rounds that a block stays for: from none to `most`.
#[inline(always)]
pub fn stay(block: u32, turn: u32, most: u32) -> u32 {
    hash(block, turn) % (most + 1)
}

/// Two rosters. A block stamps its slot in each round, and once more as it drops out; the others check
/// every slot, and the number that remain.
#[kernel]
pub unsafe fn dwindles(
    grid: &mut Grid,
    slots: Global<u32>,
    words: Global<u32>,
    most: u32,
    sync: u32,
    [culprit, late]: [u32; 2],
    faults: Global<u32>,
) {
    let (block, blocks, mut wrong) = (grid.block(), grid.blocks(), false);
    let slot = |round: u32, block: u32| (round * blocks + block) as usize;
    let mut never = grid.signals(words);
    for turn in 1..=2 {
        grid.roster(|roster| {
            let rounds =
                if block.rank() == culprit { most } else { stay(block.rank(), turn, most) };
            for round in 0..=rounds {
                sleep(hash(round, block.rank()) % 300);
                if block.thread_rank() + 1 == block.threads() {
                    slots.set(slot(round, block.rank()), turn);
                }
                if round == rounds {
                    break;
                }
                if round == 2 && block.rank() == culprit {
                    // It waits for a flag that nobody sets, and begins to so late that the others give up first.
                    (0..late).for_each(|_| sleep(1_000_000));
                    never.flag(0).wait();
                }
                if sync != 0 {
                    roster.sync();
                }
                let mut staying = 0;
                for other in block.indices(blocks as usize).map(|other| other as u32) {
                    let rounds = stay(other, turn, most);
                    staying += u32::from(rounds > round);
                    wrong |= rounds >= round && slots.get(slot(round, other)) != turn;
                }
                wrong |= block.all_reduce(staying, Sum) != roster.blocks();
            }
        });
    }
    report(faults, wrong);
}

/// A payload goes from block to block by flags. Then all meet at a latch, `rounds` times.
#[kernel]
pub unsafe fn signalled(
    grid: &mut Grid,
    words: Global<u32>,
    slots: Global<u32>,
    rounds: u32,
    sync: u32,
    culprit: u32,
    faults: Global<u32>,
) {
    let (block, blocks, me) = (grid.block(), grid.blocks(), grid.thread_rank());
    let (threads, mut signals, mut wrong) = (block.threads() as usize, grid.signals(words), false);
    if block.rank() > 0 && sync != 0 {
        signals.flag(block.rank() - 1).wait();
    }
    // Backwards, so that a warp reads what another wrote.
    let mirror = me + threads - 1 - 2 * block.thread_rank() as usize;
    slots.set(me, if block.rank() == 0 { rounds } else { slots.get(mirror - threads) + 1 });
    wrong |= slots.get(me) != rounds + block.rank();
    if block.rank() != culprit {
        signals.flag(block.rank()).set();
    }
    for step in 0..2 * rounds {
        signals.latch(blocks, (step + 1) * blocks).count_down();
        signals.latch(blocks, (step + 1) * blocks).wait();
        sleep(hash(step, block.rank()) % 300);
        if step % 2 == 0 {
            slots.set(me, step);
        } else {
            wrong |= slots.get((mirror + threads) % grid.threads()) != step - 1;
        }
    }
    report(faults, wrong);
}
