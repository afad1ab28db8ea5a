//! The heat equation on a field that stays in registers. Each block waits only for its two neighbours.

use core::array::from_fn;
use gridsync_device::{Global, Grid, Shared, kernel, math::fma};

/// Takes `steps` steps. A block has 8 rows of `field`, and a thread four columns of those. The edges wrap around.
#[kernel(threads = 256)]
pub unsafe fn heat(grid: &mut Grid, field: Global<f32>, steps: u32, edges: Shared<[f32; 4], 2048>) {
    let (block, blocks) = (grid.block(), grid.blocks() as usize);
    let (me, runs, rank) =
        (block.thread_rank() as usize, block.threads() as usize, block.rank() as usize);
    let (above, below) = ((rank + blocks - 1) % blocks, (rank + 1) % blocks);
    let (west, east) = ((me + runs - 1) % runs, (me + 1) % runs);
    let mut rows: [[f32; 4]; 8] =
        from_fn(|row| field.whole_run_or((rank * 8 + row) * runs + me, [0.0; 4]));

    // Each block's first row and its last.
    let mut halos = grid.neighbours::<[f32; 4]>(2 * blocks * runs, 1);
    let halo = |rank: usize, side: usize| (2 * rank + side) * runs + me;
    for step in 0..steps as usize {
        // Each thread's first column and its last, in halves. Odd and even steps have their own.
        let edge = |half: usize, thread: usize| (step % 2 * 4 + half) * 256 + thread;
        halos.send(|out| {
            out.set(halo(rank, 0), rows[0]);
            out.set(halo(rank, 1), rows[7]);
            for half in 0..4 {
                edges.set(edge(half, me), from_fn(|row| rows[half % 2 * 4 + row][half / 2 * 3]));
            }
        });
        let left = [edges.get(edge(2, west)), edges.get(edge(3, west))];
        let right = [edges.get(edge(0, east)), edges.get(edge(1, east))];
        let [mut up, bottom] = halos.receive_at([halo(above, 1), halo(below, 0)]);

        for row in 0..8 {
            let (at, down) = (rows[row], if row == 7 { bottom } else { rows[row + 1] });
            let line =
                [left[row / 4][row % 4], at[0], at[1], at[2], at[3], right[row / 4][row % 4]];
            rows[row] =
                from_fn(|c| fma(0.24, (up[c] + down[c]) + (line[c] + line[c + 2]), 0.04 * at[c]));
            up = at;
        }
    }
    for row in 0..8 {
        field.set_run((rank * 8 + row) * runs + me, rows[row]);
    }
}
