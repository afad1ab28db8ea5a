use gridsync_device::{Global, Grid, Shared, Sum, kernel};

/// A thread's keys.
const EACH: usize = 16;
/// A block's keys.
pub const KEYS: usize = 256 * EACH;

/// Sorts floats that are not negative, a byte at a time, `rounds` times over. The grid has a block for each `KEYS`
/// of them, and `table` has 256 words for each block.
#[kernel(threads = 256)]
pub unsafe fn sort(
    grid: &mut Grid,
    keys: Global<f32>,
    spare: Global<f32>,
    sorted: Global<f32>,
    table: Global<u32>,
    rounds: u32,
    counts: Shared<u32, 8, 256>,
    starts: Shared<u32, 256>,
) {
    let (block, blocks) = (grid.block(), grid.blocks() as usize);
    let (warp, me, rank) = (block.warp(), block.thread_rank() as usize, block.rank() as usize);
    let seen = counts.row(warp.rank() as usize, 256);
    let first = rank * KEYS + warp.rank() as usize * 32 * EACH + warp.lane() as usize;
    for pass in (0..4 * rounds).map(|pass| pass % 4) {
        let (from, to) = match pass {
            0 => (keys, spare),
            2 => (sorted, spare),
            _ => (spare, sorted),
        };
        let digit = |key: f32| (key.to_bits() >> (8 * pass)) as usize % 256;
        let mine: [f32; EACH] = core::array::from_fn(|i| from.get(first + 32 * i));
        warp.indices(256).for_each(|d| seen.set(d, 0));
        warp.sync();

        // Each key's place among those of its warp that have its digit.
        let places = mine.map(|key| {
            let peers = warp.match_any(digit(key) as u32);
            let (earlier, below) = (seen.get(digit(key)), peers & ((1 << warp.lane()) - 1));
            warp.sync();
            if below == 0 {
                seen.set(digit(key), earlier + peers.count_ones());
            }
            warp.sync();
            earlier + below.count_ones()
        });
        block.sync();

        // From here a thread stands for a digit.
        let mut in_block = 0;
        for w in 0..8 {
            let count = counts.get(w * 256 + me);
            counts.set(w * 256 + me, in_block);
            in_block += count;
        }
        table.set(rank * 256 + me, in_block);
        grid.sync();

        let (mut before, mut total) = (0, 0);
        for b in 0..blocks {
            let count = table.get(b * 256 + me);
            before += if b < rank { count } else { 0 };
            total += count;
        }
        starts.set(me, block.scan(total, Sum).exclusive.unwrap_or(0) + before);
        block.sync();
        for (key, place) in mine.into_iter().zip(places) {
            to.set((starts.get(digit(key)) + seen.get(digit(key)) + place) as usize, key);
        }
        grid.sync();
    }
}
