//! The rules of a pipeline and of an `OnChip`.

use crate::rig::{assert_says, every_kind, finding, load};
use gridsync_device::{Block, Input, OnChip, Output, Pipeline, Shared, TileOutput, kernel};
use gridsync_launch::Result;

#[kernel(min_arch = 90, threads = 96)]
unsafe fn pipes(
    block: Block,
    bug: u32,
    y: TileOutput<u32>,
    z: TileOutput<u32>,
    note: Shared<u32, 1>,
    pipeline: &mut Pipeline<u32, 2>,
) {
    let (lane, warp) = (block.warp().lane(), block.warp().rank());
    pipeline.run(
        |producer| {
            for turn in 0..3 {
                let slot = producer.acquire();
                if (bug, turn, lane) != (1, 2, 7) {
                    slot.set(lane as usize, 1);
                }
                let differs = |this| u32::from(bug == this && lane == 9);
                slot.publish(turn + differs(2), 32 - differs(3) as usize); // @publish
            }
        },
        |tiles, group| {
            while let Some(tile) = tiles.receive() {
                let is_first = tile.start() == 0;
                if is_first && group.thread_rank() == 0 {
                    note.set(0, 1); // @note
                }
                tile.store(if (bug, warp) == (4, 2) { z } else { y }); // @store
                if bug == 5 && is_first {
                    note.get(0); // @noted
                }
            }
        },
    );
}

#[test]
fn a_tile_is_written_whole_and_its_threads_agree() -> Result<()> {
    let expected = [
        ("which `producer.acquire` at", &["store"][..]),
        ("for turn 1", &["publish", "publish"]),
        ("of size 31", &["publish", "publish"]),
        ("an output of its own", &["store", "store"]),
        ("a data race", &["note", "noted"]),
    ];
    for device in every_kind() {
        let launcher = load(&device, pipes()).blocks(1).dynamic_shared(256);
        let run = |bug| launcher.launch((bug, &mut device.zeros(96)?, &mut device.zeros(96)?));
        run(0)?;
        for (bug, (words, marks)) in (1..).zip(expected) {
            assert_says(&finding(run(bug)), words, marks);
        }
    }
    Ok(())
}

#[kernel(threads = 4)]
unsafe fn chips(
    block: Block,
    bug: u32,
    x: Input<u32>,
    y: Output<u32>,
    z: Output<u32>,
    room: Shared<[u32; 1], 4>,
) {
    let mut a = OnChip::<u32, 1, 1>::load(x, y, Some(*room));
    // Until it is mapped, it has nothing there.
    y.fill(|_| 0);
    a.map(|value| value + 1);
    match bug {
        1 => drop(OnChip::<u32, 1, 1>::load(x, z, Some(*room))), // @second
        2 => room.set(block.thread_rank(), [0]),                 // @room
        3 => y.fill(|_| 0),                                      // @fill
        _ => OnChip::<u32, 1, 1>::load(x, z, None).store(),
    }
    a.store(); // @keep
    room.set(block.thread_rank(), [0]);
}

#[test]
fn an_on_chip_array_has_its_room_and_its_output_to_itself() -> Result<()> {
    for (device, len) in every_kind().zip([4, 15].into_iter().cycle()) {
        let (launcher, x) = (load(&device, chips()).blocks(1), device.zeros(len)?);
        let run =
            |bug| launcher.launch((bug, &x, &mut device.zeros(len)?, &mut device.zeros(len)?));
        run(0)?;
        for (bug, mark) in (1..).zip(["second", "room", "fill"]) {
            let found = finding(run(bug));
            assert_says(&found, "of an `OnChip` that is still needed", &[mark, "keep"]);
        }
    }
    Ok(())
}
