//! Named barriers, warp groups, mbarriers, clusters, bulk copies and the pipeline.

use crate::{hash, normalize, timed::report};
use core::time::Duration;
use gridsync_device::{
    Block, Cluster, ClusterShared, Global, Grid, Input, Max, Mbarriers, NamedBarrier, Pipeline,
    Shared, Sum, TileOutput,
    bulk::{self, Stage},
    kernel, sleep,
};

/// Group g sums g + 1, for `rounds` and 0.7 g times more.
#[kernel]
pub unsafe fn group_sums(block: Block, warps: u32, rounds: u32, faults: Global<u32>) {
    block.warp_groups_of(warps, |group| {
        let value = group.rank() + 1;
        for _ in 0..rounds + group.rank() * rounds * 7 / 10 {
            report(faults, group.all_reduce(value, Sum) != value * group.threads());
        }
    });
    let last = block.warp_groups_at(warps, |group| {
        group.all_reduce(group.thread_rank(), Max) + 1 - group.threads()
    });
    report(faults, last != 0);
}

fn hand_over<const ALIGNED: bool>(
    block: Block,
    barriers: [NamedBarrier<ALIGNED>; 3],
    cell: Shared<u32, 1>,
    sync: bool,
) -> bool {
    let ([ready, taken, votes], me) = (barriers, block.thread_rank());
    let mut wrong = false;
    for round in 1..=20 {
        if me < 32 {
            if me == round {
                cell.set(0, round);
            }
            if sync {
                ready.arrive();
            }
        } else if me < 64 {
            if sync {
                ready.sync();
            }
            wrong |= cell.get(0) != round;
        }
        if me < 64 {
            taken.sync();
        }
    }
    if me >= 32 {
        wrong |= votes.count(me % 4 == 0) != 16 || !votes.any(me == 70) || votes.any(false);
        wrong |= !votes.all(true) || votes.all(me != 70);
    }
    wrong
}

/// In a block of 96, the first warp hands values to the second, and then the last two vote.
#[kernel]
pub unsafe fn named_unaligned(block: Block, cell: Shared<u32, 1>, sync: u32, faults: Global<u32>) {
    let barriers = [block.barrier::<9, 64>(), block.barrier::<15, 64>(), block.barrier::<10, 64>()];
    report(faults, hand_over(block, barriers, cell, sync != 0));
    let refused = [(16, 64), (8, 64), (9, 0), (9, 48), (9, 128)];
    report(faults, refused.iter().any(|&(id, threads)| block.try_barrier(id, threads).is_ok()));
    // The halves of each warp come from different places.
    let Ok(all) = block.try_barrier(11, block.threads()) else { return report(faults, true) };
    if block.thread_rank() % 2 == 0 {
        sleep(100);
        all.sync();
    } else {
        all.sync();
        sleep(50);
    }
}

/// The same hand-over, by the aligned forms.
#[kernel]
pub unsafe fn named_aligned(block: Block, cell: Shared<u32, 1>, faults: Global<u32>) {
    let barriers = [
        block.barrier::<9, 64>().aligned(),
        block.barrier::<15, 64>().aligned(),
        block.barrier::<10, 64>().aligned(),
    ];
    report(faults, hand_over(block, barriers, cell, true));
}

/// Breaks a rule of named barriers, in a block of 96.
#[kernel]
#[allow(clippy::if_same_then_else)]
pub unsafe fn named_misuse(block: Block, how: u32) {
    let (all, first) = (block.barrier::<9, 96>(), block.thread_rank() < 32);
    match how {
        0 if first => block.barrier::<9, 64>().sync(),
        1 if first => _ = all.count(true),
        2 if block.thread_rank() % 2 == 0 => all.aligned().sync(),
        2 => all.aligned().sync(),
        3 if first => all.aligned().sync(),
        3 => all.aligned().sync(),
        _ => all.sync(),
    }
}

/// The forms that sm_80 has. Threads pass values round, by token and by parity, while one leaves.
#[kernel(min_arch = 80)]
pub unsafe fn mbarrier_basics(
    block: Block,
    room: Mbarriers<2>,
    slots: Shared<u32, 64>,
    rounds: u32,
    faults: Global<u32>,
) {
    let me = block.thread_rank();
    let [mut written, mut read] = room.init(block, [65, 64]);
    report(faults, read.test() || read.wait_at_most(Duration::from_micros(2)));
    block.sync();
    if me == 64 {
        written.arrive_and_leave();
    } else {
        for round in 1..=rounds {
            slots.set(me as usize, round);
            let token = written.arrive();
            written.wait_for(token);
            report(faults, slots.get(63 - me as usize) != round);
            let token = read.arrive();
            if round % 2 == 0 {
                read.wait();
            } else {
                report(
                    faults,
                    !read.wait_at_most(Duration::from_secs(5)) || !read.test_for(&token),
                );
            }
        }
    }
    let [mut again] = written.invalidate(block).init(block, [1]);
    if me == 3 {
        again.arrive();
    }
    again.wait();
}

/// One thread arrives `times` times at once, on an mbarrier that counts 5, and all wait.
#[kernel(min_arch = 90)]
pub unsafe fn mbarrier_counts(block: Block, room: Mbarriers<1>, times: u32) {
    let [mut barrier] = room.init(block, [5]);
    if block.thread_rank() == 0 {
        let token = barrier.arrive_times(times);
        while times == 5 && !(barrier.try_wait_for(&token) && barrier.try_wait()) {}
    }
    barrier.wait();
}

/// A payload goes round a cluster, by remote writes and remote arrivals. Rank 0 is late to init.
#[kernel(min_arch = 90)]
pub unsafe fn cluster_relay(
    block: Block,
    cluster: &mut Cluster,
    room: Mbarriers<1>,
    inbox: ClusterShared<u32, 1>,
    rounds: u32,
    faults: Global<u32>,
) {
    let (rank, blocks) = (cluster.rank(), cluster.blocks());
    sleep(if rank == 0 { 2000 } else { 0 });
    let [mut arrived] = room.init(&mut *cluster, [1]);
    if block.thread_rank() != 0 {
        return;
    }
    for round in 1..=rounds {
        // The last block begins each round, and hears it come back.
        let first = rank + 1 == blocks;
        if !first {
            arrived.wait();
        }
        inbox.of(cluster, (rank + 1) % blocks).set(0, if first { round } else { inbox.get(0) });
        arrived.arrive_at(cluster, (rank + 1) % blocks);
        if first {
            arrived.wait();
            report(faults, inbox.get(0) != round);
        }
    }
}

/// The ring check within each cluster and over the grid. At the end, late blocks read from peers
/// that have returned.
#[kernel(min_arch = 90, max_threads = 1024)]
pub unsafe fn cluster_ring(
    grid: &mut Grid,
    cluster: &mut Cluster,
    near: ClusterShared<u32, 128>,
    far: Global<u32>,
    rounds: u32,
    sync: u32,
    faults: Global<u32>,
) {
    let (block, next) = (grid.block(), (cluster.rank() + 1) % cluster.blocks());
    let (me, threads) = (block.thread_rank() as usize, block.threads() as usize);
    for round in 1..=rounds {
        sleep(hash(round, block.rank()) % 500);
        near.set(me, round);
        far.set(grid.thread_rank(), round);
        match (sync, round % 2) {
            (0, _) => {}
            (_, 0) => cluster.sync(),
            _ => cluster.arrive().wait(),
        }
        report(faults, near.of(cluster, next).get(me) != round);
        report(
            faults,
            cluster.all_reduce(u64::from(round), Sum)
                != u64::from(round * cluster.blocks()) * threads as u64,
        );
        grid.sync();
        report(faults, far.get((grid.thread_rank() + threads) % grid.threads()) != round);
        grid.sync();
    }
    if cluster.rank() == 0 {
        sleep(20_000);
        report(faults, near.of(cluster, next).get(me) != rounds);
    }
}

/// Two 4 KiB patterns go out in turn by bulk stores, each checked; then `x` comes in by a bulk load.
#[kernel(min_arch = 90)]
pub unsafe fn bulk_copies(
    block: Block,
    room: Mbarriers<1>,
    tile: Shared<u32, 1024>,
    x: Input<u32>,
    y: Global<u32>,
    rounds: u32,
    wait: u32,
    faults: Global<u32>,
) {
    let [mut landed] = room.init(block, [1]);
    for round in 0..rounds {
        let pattern = |i: usize| i as u32 ^ (round % 2 * 0xffff_0000);
        block.indices(1024).for_each(|i| tile.set(i, pattern(i)));
        // SAFETY: the wait and the barrier follow. The simulator alone is given less of a wait.
        unsafe { bulk::store(block, y, *tile) };
        match wait {
            0 => bulk::wait_for_stores::<0>(Stage::WriteComplete),
            1 => bulk::wait_for_stores::<0>(Stage::SourceRead),
            _ => bulk::wait_for_stores::<1>(Stage::WriteComplete),
        }
        block.sync();
        report(faults, block.indices(1024).any(|i| y.get(i) != pattern(i)));
    }
    block.sync();
    if block.thread_rank() == 0 {
        // SAFETY: between a barrier and a wait.
        unsafe { bulk::load(*tile, x, &landed) };
    }
    landed.wait();
    report(faults, block.indices(1024).any(|i| tile.get(i) != x.get(i)));
}

/// Jobs of 5, 0, 1, 0, 0 and 7 items go through three slots, one run each. `seen` gets them as they
/// come. In a last run the consumers leave early.
#[kernel(min_arch = 90)]
pub unsafe fn pipeline_order(block: Block, pipeline: &mut Pipeline<u32, 3>, seen: Global<u32>) {
    let (mut sent, mut received) = (0, 0);
    for (items, wanted) in [(5, 9), (0, 9), (1, 9), (0, 9), (0, 9), (7, 9), (8, 0)] {
        pipeline.run(
            |producer| {
                for _ in 0..items {
                    let slot = producer.acquire();
                    if block.thread_rank() == 7 {
                        slot.set(0, sent);
                    }
                    slot.publish(0, 1);
                    sent += 1;
                }
            },
            |consumer, group| {
                for _ in 0..wanted {
                    let Some(tile) = consumer.receive() else { break };
                    if group.thread_rank() + 1 == group.threads() {
                        seen.set(received, tile.get(0));
                    }
                    received += 1;
                }
            },
        );
    }
}

/// Copies `x` to `y`.
#[kernel(min_arch = 90)]
pub unsafe fn pipeline_copy(
    _: Block,
    pipeline: &mut Pipeline<f32, 4>,
    x: Input<f32>,
    y: TileOutput<f32>,
) {
    pipeline.run(
        |producer| producer.stream(x),
        |consumer, _| {
            while let Some(tile) = consumer.receive() {
                tile.store(y);
            }
        },
    );
}

/// The example's `normalize`, from which the last cluster stays away.
#[kernel(min_arch = 90, max_threads = normalize::THREADS)]
pub unsafe fn deserted_normalize(
    grid: &mut Grid,
    cluster: &mut Cluster,
    pipeline: &mut Pipeline<f32, { normalize::STAGES }>,
    x: Input<f32>,
    y: TileOutput<f32>,
) {
    if grid.block().rank() + cluster.blocks() < grid.blocks() {
        normalize::run(grid, cluster, pipeline, x, y);
    }
}
