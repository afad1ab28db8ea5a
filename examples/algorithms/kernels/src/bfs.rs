use gridsync_device::{Global, Grid, Input, Relaxed, Sum, kernel};

pub const UNREACHED: u32 = u32::MAX;

/// Gives each vertex its distance from `source`. The edges of `v` lead to
/// `targets[offsets[v]..offsets[v + 1]]`. `queue` has room for every vertex, and `tail` is one word.
#[kernel]
pub unsafe fn bfs(
    grid: &mut Grid,
    offsets: Input<u32>,
    targets: Input<u32>,
    source: u32,
    queue: Global<u32>,
    tail: Global<u32>,
    levels: Global<u32>,
) {
    for v in grid.indices(levels.len()) {
        levels.set(v, if v == source as usize { 0 } else { UNREACHED });
    }
    if grid.thread_rank() == 0 {
        queue.set(0, source);
        tail.set(0, 1);
    }
    grid.sync();

    let (mut frontier, mut level) = (0..1, 0);
    while !frontier.is_empty() {
        level += 1;
        let mut found = 0u32;
        for i in grid.indices(frontier.len()) {
            let v = queue.get(frontier.start + i) as usize;
            for edge in offsets.get(v)..offsets.get(v + 1) {
                let w = targets.get(edge);
                if levels.atomic(w).compare_exchange(UNREACHED, level, Relaxed).is_ok() {
                    queue.set(tail.atomic(0).fetch_add(1, Relaxed) as usize, w);
                    found += 1;
                }
            }
        }
        // Reading `tail` after a barrier would race with blocks that have begun the next level.
        frontier = frontier.end..frontier.end + grid.all_reduce_and_sync(found, Sum) as usize;
    }
}
