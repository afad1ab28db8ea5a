//! Bulk copies and accesses of 16 bytes, beside accesses of single elements.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{Block, Global, Input, Pipeline, Relaxed, Shared, Sum, kernel};
use gridsync_launch::Result;

/// Thread 0 takes elements 4 to 7 at once, and thread 1 takes element `index`.
#[kernel]
unsafe fn mixed(
    block: Block,
    words: Global<u32>,
    index: u32,
    wide_writes: u32,
    narrow_writes: u32,
) {
    // SAFETY: the test may break the contract, which the simulator reports.
    unsafe {
        match (block.thread_rank(), wide_writes, narrow_writes) {
            (0, 0, _) => _ = words.plain().run::<4>(1, 0), // @wide read
            (0, ..) => words.write_plain(4, [1; 4]),       // @wide write
            (_, _, 0) => _ = words.get(index as usize),    // @get
            _ => words.set(index as usize, 2),             // @set
        }
    }
}

#[test]
fn a_wide_access_races_with_just_the_elements_that_it_covers() -> Result<()> {
    for device in every_kind() {
        let run = |index, wide, narrow| {
            let launcher = load(&device, mixed()).blocks(1).threads(2);
            launcher.launch((&mut device.zeros(12)?, index, wide, narrow))
        };
        run(6, 0, 0)?;
        run(3, 1, 1)?;
        run(8, 1, 1)?;
        assert_says(&finding(run(4, 1, 0)), "element 4 of", &["wide write", "get"]);
        assert_says(&finding(run(6, 0, 1)), "element 6 of", &["wide read", "set"]);
        assert_says(&finding(run(7, 1, 1)), "element 7 of", &["wide write", "set"]);
    }
    Ok(())
}

#[kernel]
unsafe fn neighbours(
    block: Block,
    bytes: Global<u8>,
    triples: Global<[u32; 3]>,
    tile: Shared<u16, 40>,
) {
    let me = block.thread_rank() as usize;
    bytes.set(me, 1);
    triples.set(me, [1; 3]);
    tile.set(me, 1);
}

#[test]
fn neighbouring_elements_do_not_race_wherever_a_buffer_starts() -> Result<()> {
    let device = seeded(0);
    let (mut bytes, mut triples) = (device.zeros(43)?, device.zeros(41)?);
    let launcher = load(&device, neighbours()).threads(40);
    let mut run = |blocks| {
        let views = (device.lend(&mut bytes).view(3..)?, device.lend(&mut triples).view(1..)?);
        launcher.clone().blocks(blocks).launch(views)
    };
    run(1)?;
    assert!(finding(run(2)).report.contains("of `bytes` (argument 1)"));
    Ok(())
}

/// Sums a stream, as a product of a matrix and a vector would read it.
#[kernel(min_arch = 90)]
unsafe fn streams(
    _: Block,
    ring: &mut Pipeline<[u16; 8], 4>,
    x: Input<[u16; 8]>,
    total: Global<u32>,
) {
    ring.run(
        |producer| producer.stream(x),
        |consumer, group| {
            while let Some(tile) = consumer.receive() {
                let terms = group.indices(tile.len()).flat_map(|index| tile.get(index));
                let sum = group.all_reduce(terms.map(u32::from).sum::<u32>(), Sum);
                if group.thread_rank() == 0 {
                    total.atomic(0).add(sum, Relaxed);
                }
            }
        },
    );
}

#[test]
fn a_long_input_streams_through_a_pipeline() -> Result<()> {
    const LEN: u32 = 1 << 16;
    let device = seeded(0);
    let (x, mut total) = (device.upload(&vec![[1; 8]; LEN as usize])?, device.zeros(1)?);
    let launcher = load(&device, streams()).blocks(2).threads(160).dynamic_shared(64 << 10);
    launcher.launch((&x, &mut total))?;
    assert_eq!(total.to_vec()?, [8 * LEN]);
    Ok(())
}
