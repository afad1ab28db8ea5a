//! One checked collective on a vector, for `stress` and the tests.

use crate::hash;
use gridsync_device::{
    DynamicShared, Sum,
    scope::{Blocks, GridPart},
};

/// Makes the collective that `choice` picks on the first `len` elements of `room`. Gives the number of wrong values that
/// the caller saw. Every thread of `team` calls it, with the same choice and length.
pub fn check_vector(
    team: &mut Blocks<impl GridPart>,
    room: DynamicShared<u32>,
    len: usize,
    choice: u32,
) -> u32 {
    let rank = team.block_rank();
    let (block, blocks, vector) = (team.block(), team.blocks(), room.part(0, len));
    let value = |index: usize| hash(choice, index as u32);
    let chosen = (choice >> 8) % blocks;
    let (mut range, mut summed, mut wrong) = (0..len, false, 0u32);
    match choice % 6 {
        0 => team.all_gather(vector, value),
        // The blocks up to the chosen one send. Those from it on each take a part, or every third, none.
        1 => {
            let mut gather = team.begin_gather(len);
            if rank <= chosen {
                for step in
                    block.indices(len.saturating_sub(rank as usize).div_ceil(chosen as usize + 1))
                {
                    let index = rank as usize + step * (chosen as usize + 1);
                    gather.send(index, value(index));
                }
            }
            range = hash(choice, rank) as usize % (len + 1)..len;
            if rank < chosen || rank % 3 == 2 {
                range = 0..0;
            }
            gather.receive(range.start, vector.part(range.start, range.len()));
        }
        2 => {
            for index in block.indices(len) {
                vector.set(index, value(index) ^ rank ^ chosen);
            }
            team.broadcast_vector(vector, chosen);
        }
        kind => {
            for index in block.indices(len) {
                vector.set(index, value(index) + rank);
            }
            summed = true;
            // `Sum` takes counted words, and any other operator two trips.
            if kind == 5 {
                team.all_reduce_vector(vector, Sum);
            } else if kind == 3 {
                range = team.reduce_scatter(vector, u32::wrapping_add);
                let mine = if block.thread_rank() == 0 { range.len() } else { 0 };
                wrong += u32::from(team.all_reduce(mine, Sum) != len);
            } else {
                team.all_reduce_vector(vector, u32::wrapping_add);
            }
        }
    }
    for index in block.indices(range.len()).map(|offset| range.start + offset) {
        let sum = value(index).wrapping_mul(blocks).wrapping_add(blocks * (blocks - 1) / 2);
        wrong += u32::from(vector.get(index) != if summed { sum } else { value(index) });
    }
    // The next collective may write what slower threads are checking.
    block.sync();
    wrong
}
