//! Code that is generic over scopes is held to one rule on each: only `sync` and `all_reduce_and_sync` order memory.

use crate::rig::{assert_says, finding, load, seeded};
use gridsync_device::{Block, Cluster, Global, Grid, Scope, Shared, Sum, kernel};
use gridsync_launch::Result;

/// The first thread writes a word, and after the collective `call`, the second reads it. `thread` is the caller's in the
/// grid, and the two are `apart` there.
fn pass(scope: &mut impl Scope, call: u32, words: Global<u32>, (thread, apart): (usize, usize)) {
    if scope.thread_rank() == 0 {
        words.set(thread, 1); // @write
    }
    match call {
        0 => scope.sync(),
        1 => _ = scope.all_reduce_and_sync(1, Sum),
        2 => _ = scope.all_reduce(1, Sum),
        3 => _ = scope.scan(1, Sum),
        _ => _ = scope.broadcast(1, 0),
    }
    if scope.thread_rank() == 1 {
        words.get(thread - apart); // @read
    }
}

#[kernel(threads = 128, min_arch = 90)]
unsafe fn passes(
    grid: &mut Grid,
    cluster: &mut Cluster,
    scope: u32,
    call: u32,
    words: Global<u32>,
) {
    let (mut block, at) = (grid.block(), (grid.thread_rank(), 1));
    match scope {
        0 => pass(&mut block.warp().groups_of(4), call, words, at),
        1 => pass(&mut block.warp().interleaved_groups(4), call, words, (at.0, 4)),
        2 => pass(&mut block.warp(), call, words, at),
        3 => block.warp_groups_of(2, |mut group| pass(&mut group, call, words, at)),
        4 => pass(&mut block, call, words, at),
        5 => pass(cluster, call, words, at),
        6 => grid.groups_of(1, |group| pass(group, call, words, at)),
        7 => _ = grid.crews_after(1, || (), |crews| pass(crews, call, words, at)),
        _ => pass(grid, call, words, at),
    }
}

#[test]
fn the_same_calls_order_memory_on_every_scope() -> Result<()> {
    for (scope, call) in (0..9).flat_map(|scope| (0..5).map(move |call| (scope, call))) {
        let device = seeded((5 * scope + call).into());
        let launcher = load(&device, passes()).blocks(2).cluster(2);
        let outcome = launcher.launch((scope, call, &mut device.zeros(256)?));
        if call < 2 {
            outcome?;
        } else {
            assert_says(
                &finding(outcome),
                "Through the trait `Scope`, only `sync`",
                &["write", "read"],
            );
        }
    }
    Ok(())
}

fn total(scope: &mut impl Scope) -> u32 {
    scope.all_reduce(1, Sum)
}

/// A block's own `all_reduce` orders the word, whatever generic calls come before and after it.
#[kernel(threads = 64)]
unsafe fn direct(mut block: Block, word: Shared<u32, 1>) {
    total(&mut block);
    if block.thread_rank() == 0 {
        word.set(0, 5);
    }
    block.all_reduce(1, Sum);
    assert_eq!((total(&mut block), word.get(0)), (64, 5));
}

#[test]
fn a_generic_call_forgets_nothing_but_its_own_barriers() -> Result<()> {
    (0..4).try_for_each(|seed| load(&seeded(seed), direct()).blocks(2).launch(()))
}
