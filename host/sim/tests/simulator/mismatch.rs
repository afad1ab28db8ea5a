//! Threads of one scope that make different collective calls.

use crate::rig::{assert_says, finding, load, seeded};
use gridsync_device::{Block, Cluster, Grid, Max, Sum, kernel};
use gridsync_launch::{FindingKind, Result};

/// Even blocks sum, and odd blocks make the call that `how` picks.
#[kernel]
unsafe fn in_the_grid(grid: &mut Grid, how: u32) {
    if grid.block().rank().is_multiple_of(2) {
        grid.all_reduce(1u32, Sum); // @sum
        return;
    }
    match how {
        0 => _ = grid.all_reduce(1u32, Max), // @max
        1 => _ = grid.all_reduce(1f32, Sum), // @float
        2 => _ = grid.all_reduce(1u64, Sum), // @wide
        3 => _ = grid.scan(1u32, Sum),       // @scan
        4 => grid.sync(),                    // @sync
        _ => _ = grid.all_reduce(2u32, Sum),
    }
}

#[test]
fn blocks_agree_on_the_operator_the_type_and_the_kind() -> Result<()> {
    let cases = [
        ("max", "with `Max`"),
        ("float", "on `f32`"),
        ("wide", "on `u64`"),
        ("scan", "`grid.scan`"),
        ("sync", "`grid.sync`"),
    ];
    for device in (0..4).map(seeded) {
        let launcher = load(&device, in_the_grid()).threads(33);
        for (how, (mark, words)) in (0..).zip(cases) {
            let found = finding(launcher.launch((how,)));
            assert_eq!(found.kind, FindingKind::DivergentBarrier);
            assert_says(&found, words, &["sum", mark]);
        }
        launcher.launch((5,))?;
    }
    Ok(())
}

/// One of two calls, on one line.
macro_rules! either {
    ($scope:expr, $odd:expr) => {
        if $odd { $scope.all_reduce(1u32, Max) } else { $scope.all_reduce(1u32, Sum) }
    };
}

/// In the scope that `which` picks, one half takes a maximum and the other a sum.
#[kernel(min_arch = 90)]
unsafe fn in_each_scope(grid: &mut Grid, cluster: &mut Cluster, which: u32) {
    let block = grid.block();
    let (lane, warp, rank) = (block.warp().lane(), block.warp().rank(), block.rank());
    match which {
        0 => either!(block.warp(), lane % 2 == 1),
        1 => block.warp_groups_of(2, |group| either!(group, warp % 2 == 1)),
        2 => either!(block, warp % 2 == 1),
        3 => either!(cluster, rank % 2 == 1),
        4 => grid.groups_of(2, |group| either!(group, rank % 2 == 1)),
        _ => block.broadcast(1, warp),
    };
}

#[test]
fn every_scope_is_checked() {
    let device = seeded(0);
    let launcher = load(&device, in_each_scope()).threads(128).cluster(2);
    let scopes =
        ["a warp", "a group of warps", "a block", "a cluster", "a group of blocks", "a block"];
    for (which, scope) in (0..).zip(scopes) {
        let found = finding(launcher.launch((which,)));
        assert!(found.report.starts_with("a mismatch"), "{found}");
        assert!(found.report.contains(&format!("of {scope}:")), "{found}");
    }
}

/// Groups and rosters that make different calls, and different numbers of them, and then recur.
#[kernel]
unsafe fn apart_and_again(grid: &mut Grid) {
    let block: Block = grid.block();
    for turn in 0..3 {
        grid.groups_of(2, |group| {
            for _ in 0..=group.rank() + turn {
                either!(group, group.rank() == turn % 2);
            }
        });
        block.warp_groups_of(2, |group| either!(group, group.rank() == turn % 2));
        either!(block.warp(), block.warp().rank() == turn);
        grid.roster(|roster| (0..(block.rank() + turn) % 4).for_each(|_| roster.sync()));
        if block.rank() == turn { grid.arrive().wait() } else { grid.sync() }
    }
}

#[test]
fn different_scopes_may_differ() -> Result<()> {
    (0..4).try_for_each(|seed| load(&seeded(seed), apart_and_again()).threads(128).launch(()))
}

/// Block 0 makes its last all-reduce in its crew, and block 1 in the grid.
#[kernel]
unsafe fn crew_and_grid(grid: &mut Grid, earlier: u32) {
    let is_first = grid.block().rank() == 0;
    grid.crews_after(
        1,
        || (),
        |crews| {
            for _ in 0..earlier + u32::from(is_first) {
                crews.all_reduce(1, Sum); // @crew
            }
        },
    );
    if !is_first {
        grid.all_reduce(1, Sum); // @grid
    }
}

#[test]
fn a_crews_call_does_not_pair_with_the_grids() {
    for seed in 0..8 {
        let found = finding(
            load(&seeded(seed), crew_and_grid()).blocks(2).threads(64).launch((seed as u32 / 4,)),
        );
        assert_says(&found, "of the crews:", &["crew", "grid"]);
    }
}
