//! Crossings of every kind in a random order, with random delays, each one checked.

use crate::{check_vector, hash};
use gridsync_device::{Backoff, DynamicShared, Global, Grid, Relaxed, Sum, kernel, sleep};

/// The ring check. In each of `rounds` rounds, a thread writes its slot, crosses, reads the slot of a
/// thread in another block, and crosses again. A delay lasts up to about `delay` nanoseconds.
///
/// `counts` gains the wrong values read, the plain barriers crossed, and the all-reduces.
#[kernel(max_threads = 1024, min_blocks = 0)]
pub unsafe fn stress(
    grid: &mut Grid,
    slots: Global<u32>,
    counts: Global<u64>,
    seed: u32,
    rounds: u32,
    delay: u32,
) {
    let (block, me, threads) = (grid.block(), grid.thread_rank() as u32, grid.threads() as u32);
    grid.set_backoff(match seed % 4 {
        0 => Backoff::Sleep { nanoseconds: hash(seed, 0) % 512 },
        1 => Backoff::Exponential { first: 16, longest: hash(seed, 0) % 2048 },
        _ => Backoff::Spin,
    });
    // The first warp reads what the next block's last warp wrote.
    let partner = ((block.rank() + 2) * block.threads() - 1 - block.thread_rank()) % threads;
    let (mut wrong, mut barriers, mut reductions) = (0, 0u32, 0u32);
    for step in 0..2 * rounds {
        let (stamp, choice) = (seed.wrapping_add(step / 2), hash(seed, step));
        let late = match choice >> 3 & 7 {
            0 => block.rank() == (choice >> 6) % grid.blocks(),
            1 => block.thread_rank() + 32 >= block.threads(),
            _ => false,
        };
        if late && delay > 0 {
            sleep(hash(choice, block.rank()) % delay);
        }
        if step % 2 == 0 {
            slots.set(me, stamp);
        } else if stamp % 4 == 0 {
            wrong += u32::from(slots.get(partner) != stamp);
        } else {
            // SAFETY: a crossing stands between this and every write of the slot. The L1 cache still
            // holds the last round's value, unless the crossing has emptied it.
            let cached = unsafe { slots.plain() }.get(partner);
            wrong += u32::from(cached != stamp);
        }

        let expected = choice.wrapping_mul(threads);
        if choice & 7 == 0 {
            wrong += u32::from(grid.all_reduce_and_sync(choice, Sum) != expected);
            reductions += 1;
            continue;
        }
        if choice & 7 == 1 {
            // Two words, which could tear.
            let wide = u64::from(choice) * 0x1_0000_0001;
            wrong += u32::from(grid.all_reduce(wide, Sum) != wide.wrapping_mul(threads.into()));
            reductions += 1;
        }
        let arrival = grid.arrive();
        if choice & 7 == 2 {
            wrong += u32::from(block.all_reduce(1, Sum) != block.threads());
        }
        arrival.wait();
        barriers += 1;
    }
    if wrong > 0 {
        counts.atomic(0).add(wrong.into(), Relaxed);
    }
    if me == 0 {
        counts.atomic(1).add(barriers.into(), Relaxed);
        counts.atomic(2).add(reductions.into(), Relaxed);
    }
}

/// Collectives on vectors of random lengths, up to that of `room`, with a random block late.
///
/// `counts` gains the wrong values read, and in its fourth element the collectives.
#[kernel(max_threads = 1024)]
pub unsafe fn stress_vectors(
    grid: &mut Grid,
    counts: Global<u64>,
    seed: u32,
    rounds: u32,
    delay: u32,
    room: DynamicShared<u32>,
) {
    let (rank, mut wrong) = (grid.block().rank(), 0);
    for round in 0..rounds {
        let (choice, size) = (hash(seed, 2 * round), hash(seed, 2 * round + 1));
        if delay > 0 && rank == size % grid.blocks() {
            sleep(hash(choice, rank) % delay);
        }
        // As many are short as are long.
        let len = ((size >> 4) % (room.len() as u32 + 1)) >> (size % 16).saturating_sub(4);
        wrong += check_vector(grid, room, len as usize, choice);
    }
    if wrong > 0 {
        counts.atomic(0).add(wrong.into(), Relaxed);
    }
    if grid.thread_rank() == 0 {
        counts.atomic(3).add(rounds.into(), Relaxed);
    }
}

/// Channels of the length of `room`, and halos, between random blocks, of which a random one is late. Nothing but the lack of
/// room holds the senders back. At the end, each group of blocks finds its last.
///
/// `counts` gains the wrong values read, and in its fifth element the rounds. `slots` has an element for each block.
#[kernel(max_threads = 1024)]
pub unsafe fn stress_channels(
    grid: &mut Grid,
    slots: Global<u32>,
    counts: Global<u64>,
    seed: u32,
    rounds: u32,
    delay: u32,
    room: DynamicShared<u32>,
) {
    let (block, blocks, len, mut wrong) = (grid.block(), grid.blocks(), room.len(), 0);
    let (rank, lane) = (block.rank(), block.thread_rank() % 4);
    let [from, to] = [0, 2].map(|salt| {
        let first = hash(seed, salt) % blocks;
        first..first + 1 + hash(seed, salt + 1) % (blocks - first)
    });
    let senders = from.len() as u32;
    let mut elements = grid.channel::<u32>(len, to.clone());
    let mut sums = grid.sum_channel::<u32>(len, from.clone(), to.clone(), 0);
    let mut halos = grid.neighbours::<[u32; 2]>(4 * blocks as usize, 1);
    let dawdle = |round: u32| {
        if delay > 0 && rank == hash(seed, round / 8) % blocks {
            sleep(hash(round, rank) % delay);
        }
    };
    for round in 0..rounds {
        let value = |index: usize| hash(seed ^ round, index as u32);
        dawdle(round);
        if from.contains(&rank) {
            let mine = |index: &usize| *index as u32 % senders == rank - from.start;
            elements.send(|out| {
                block.indices(len).filter(mine).for_each(|index| out.set(index, value(index)))
            });
            sums.send(|out| block.indices(len).for_each(|index| out.add(index, value(index))));
        }
        if to.contains(&rank) {
            let start = hash(round, rank) as usize % (len + 1);
            elements.receive(start, room.part(start, len - start));
            wrong += block
                .indices(len)
                .filter(|&index| index >= start && room.get(index) != value(index))
                .count();
            sums.receive(*room);
            wrong += block
                .indices(len)
                .filter(|&index| room.get(index) != value(index).wrapping_mul(senders))
                .count();
        }
    }
    for round in 0..rounds {
        dawdle(round);
        halos.send(|out| {
            block.indices(4).for_each(|index| out.set(4 * rank as usize + index, [round, rank]))
        });
        let beside = [(rank + 1) % blocks, (rank + blocks - 1) % blocks];
        wrong += usize::from(
            halos.receive_at(beside.map(|rank| 4 * rank + lane))
                != beside.map(|rank| [round, rank]),
        );
    }
    let last = grid.last_of_groups(senders, |group| {
        dawdle(0);
        if block.thread_rank() == 0 {
            slots.set(rank, seed);
        }
        (rank - group.block_rank(), group.blocks())
    });
    // Exactly one block of each group is the last, and sees what all have written.
    if let Some((first, blocks)) = last {
        wrong += block
            .indices(blocks)
            .filter(|&index| slots.get(first as usize + index) != seed)
            .count();
        if block.thread_rank() == 0 && first == 0 {
            counts.atomic(4).add(3 * u64::from(rounds), Relaxed);
        }
    }
    if wrong > 0 {
        counts.atomic(0).add(wrong as u64, Relaxed);
    }
}
