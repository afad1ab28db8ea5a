//! One function on every scope, and one way to load on every kind of memory.

use gridsync_device::{
    Block, Cluster, Global, Grid, Input, Moments, Relaxed, Scope, Shared, Slice, Sum, kernel,
    memory::Memory,
};

/// Makes each call of `scope`, and counts its wrong results in `faults`. The scope should have `threads` threads, and `x`
/// counts from 0.
fn check(scope: &mut impl Scope, threads: u32, x: Input<u32>, faults: Global<u32>) {
    let (rank, len) = (scope.thread_rank() as u32, x.len() as u32);
    let below = |end: u32| end * end.saturating_sub(1) / 2;
    let mine = [1, rank, scope.indices(len).sum::<usize>() as u32, scope.share(x).sum()];
    let sums = scope.all_reduce(mine, Sum);
    // Joins neighbouring ranges, and so fails in any other order.
    let join = |a: [u32; 2], b: [u32; 2]| if a[1] == b[0] { [a[0], b[1]] } else { [9, 9] };
    let scan = scope.scan([rank, rank + 1], join);
    let right = (scope.threads() == threads as usize)
        & (sums == [threads, below(threads), below(len), below(len)])
        & (scan.exclusive == (rank > 0).then_some([0, rank]))
        & ([scan.inclusive, scan.total] == [[0, rank + 1], [0, threads]])
        & (scope.broadcast(!rank, threads / 2) == !(threads / 2))
        & (scope.all_reduce_and_sync(1, Sum) == threads);
    scope.sync();
    if !right {
        faults.atomic(0).add(1, Relaxed);
    }
}

/// Checks each scope within a block. Warp groups have two warps, and the groups of lanes `lanes`.
#[kernel]
pub unsafe fn within_a_block(mut block: Block, lanes: u32, x: Input<u32>, faults: Global<u32>) {
    let (mut warp, threads) = (block.warp(), block.threads());
    // Only every other group of lanes takes part.
    if warp.lane() / lanes % 2 == 0 {
        check(&mut warp.groups_of(lanes), lanes, x, faults);
    }
    check(&mut warp.groups_of(lanes).in_step(), lanes, x, faults);
    if threads % 32 == 0 && warp.lane() % lanes != 1 {
        check(&mut warp.interleaved_groups(lanes), 32 / lanes, x, faults);
    }
    let size = (threads - 32 * warp.rank()).min(32);
    check(&mut warp, size, x, faults);
    check(&mut block, threads, x, faults);
    block.warp_groups_of(2, |mut group| {
        let size = (threads - 64 * group.rank()).min(64);
        check(&mut group, size, x, faults);
    });
}

/// Checks the grid, groups of two blocks, and the crews after one warp.
#[kernel]
pub unsafe fn across_blocks(grid: &mut Grid, x: Input<u32>, faults: Global<u32>) {
    let (blocks, threads) = (grid.blocks(), grid.block().threads());
    grid.groups_of(2, |group| {
        check(group, (blocks - 2 * group.rank()).min(2) * threads, x, faults)
    });
    check(grid, blocks * threads, x, faults);
    grid.crews_after(1, || (), |crews| check(crews, blocks * (threads - 32), x, faults));
}

/// Checks a cluster, between calls of its own that use the same totals.
#[kernel(min_arch = 90)]
pub unsafe fn in_a_cluster(
    block: Block,
    cluster: &mut Cluster,
    x: Input<u32>,
    faults: Global<u32>,
) {
    let threads = cluster.all_reduce(1, Sum);
    check(cluster, cluster.blocks() * block.threads(), x, faults);
    let [first, again] = [Scope::all_reduce(cluster, 1, Sum), cluster.all_reduce(1, Sum)];
    if [first, again] != [threads; 2] {
        faults.atomic(0).add(1, Relaxed);
    }
}

/// Gives each thread the mean of its group of lanes, by an operator whose rounding depends on the order of its values.
#[kernel]
pub unsafe fn lane_means(block: Block, lanes: u32, means: Global<f64>) {
    let mine = Moments::of(1.0 / f64::from(3 + block.thread_rank()));
    means.set(block.thread_rank(), block.warp().groups_of(lanes).all_reduce(mine, Sum).mean());
}

fn copy_runs(block: Block, from: Slice<u32, impl Memory>, to: Global<u32>) {
    for run in block.indices(to.len() / 4) {
        to.set_run(run, from.run::<4>(run, 7));
    }
}

/// Copies `x` from `start`, padded with 7, to each row of `rows`, through a kind of memory for each.
#[kernel]
pub unsafe fn padded_runs(
    block: Block,
    x: Input<u32>,
    start: u32,
    spare: Global<u32>,
    near: Shared<u32, 64>,
    rows: Global<u32>,
) {
    for i in block.indices(x.len()) {
        spare.set(i, x.get(i));
        near.set(i, x.get(i));
    }
    block.sync();
    let (rows, len) = (rows.matrix(64), x.len() - start as usize);
    copy_runs(block, x.part(start, len), rows.row(0));
    copy_runs(block, x.once().part(start, len), rows.row(1));
    copy_runs(block, spare.part(start, len), rows.row(2));
    // SAFETY: nothing writes it after the barrier.
    copy_runs(block, unsafe { spare.plain() }.part(start, len), rows.row(3));
    copy_runs(block, near.part(start, len), rows.row(4));
}

/// Transposes `x`, reading `shift` columns to the right.
#[kernel]
pub unsafe fn transpose(
    block: Block,
    x: Input<u32>,
    y: Global<u32>,
    rows: u32,
    columns: u32,
    shift: i32,
) {
    for (row, column) in block.indices(rows * columns).in_rows(columns) {
        y.matrix(rows).set(column, row, x.matrix(columns).get(row, column as i32 + shift));
    }
}
