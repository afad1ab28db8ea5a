//! Memory that has no value.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{
    Block, DynamicShared, Global, Input, Output, Pipeline, Relaxed, Shared, TileOutput, kernel,
};
use gridsync_launch::{FindingKind, Result};
use gridsync_sim::Simulator;

/// Writes the first `written` elements, and then uses element 40 as an index.
#[kernel]
unsafe fn reads_the_rest(block: Block, tile: Shared<u32, 64>, written: u32, x: Input<u32>) {
    block.indices(written as usize).for_each(|i| tile.set(i, 0));
    block.sync();
    let index = tile.get(40); // @get
    x.get(index as usize);
}

#[kernel]
unsafe fn counts_from_anything(_: Block, counts: DynamicShared<u32>) {
    counts.atomic(1).add(1, Relaxed); // @add
}

#[test]
fn a_read_of_shared_memory_that_nobody_wrote_has_its_line() -> Result<()> {
    for device in every_kind() {
        let (launcher, x) =
            (load(&device, reads_the_rest()).blocks(6).threads(32), device.zeros(1)?);
        launcher.launch((41, &x))?;
        let found = finding(launcher.launch((40, &x)));
        assert_eq!(found.kind, FindingKind::Rule);
        assert_says(&found, "element 40 of shared array 1, which nobody has written", &["get"]);

        let counts = load(&device, counts_from_anything()).threads(2).dynamic_shared(8);
        assert_says(&finding(counts.launch(())), "element 1 of dynamic", &["add"]);
    }
    Ok(())
}

#[kernel]
unsafe fn fills(_: Block, y: Output<u32>, writes: u32) {
    if writes != 0 {
        y.fill(|_| 1);
    }
}

#[kernel]
unsafe fn doubles(_: Block, y: Output<u32>) {
    y.update(|_, old| 2 * old); // @update
}

#[test]
fn an_output_that_was_not_initialised_is_written_whole() -> Result<()> {
    let device = Simulator::new().expect_whole_outputs().device()?;
    let (fill, double) = (load(&device, fills()).blocks(2).threads(32), load(&device, doubles()));
    let found = finding(fill.launch((&mut device.zeros(100)?, 0)));
    assert_says(&found, "nothing has written element 0 of `y` (argument 1)", &[]);
    let found = finding(double.launch((&mut device.zeros(1)?,)));
    assert_says(&found, "element 0 of `y`", &["update"]);

    // The host or an earlier launch may have written the rest.
    let mut y = device.zeros(100)?;
    y.write(0, &[5; 96])?;
    assert_says(&finding(fill.launch((&mut y, 0))), "element 96", &[]);
    fill.launch((&mut y, 1))?;
    fill.launch((&mut y, 0))?;
    double.launch((&mut y,))?;
    assert_eq!(y.to_vec()?, [2; 100]);
    fill.launch((&mut device.upload(&[0; 100])?, 0))
}

#[test]
fn zeros_are_values_by_default() -> Result<()> {
    let device = Simulator::new().device()?;
    let mut y = device.zeros(64)?;
    load(&device, fills()).blocks(2).threads(32).launch((&mut y, 0))?;
    load(&device, doubles()).launch((&mut y,))?;
    assert_eq!(y.to_vec()?, [0; 64]);
    Ok(())
}

#[kernel]
unsafe fn copies(_: Block, x: Input<u32>, y: Global<u32>) {
    y.set(0, x.get(0)); // @input
    y.get(1); // @global
}

#[test]
fn a_buffer_that_was_made_uninitialised_is_checked_by_default() -> Result<()> {
    let (device, other) = (seeded(0), seeded(1));
    let fill = |device| load(device, fills()).blocks(2).threads(32);
    let found = finding(fill(&device).launch((&mut device.uninitialized(64)?, 0)));
    assert_says(&found, "nothing has written element 0 of `y` (argument 1)", &[]);

    let copy = load(&device, copies()).blocks(1).threads(1);
    let (mut x, mut y) = (device.uninitialized(64)?, device.uninitialized(3)?);
    assert_says(&finding(copy.launch((&x, &mut y))), "element 0 of `x`", &["input"]);
    fill(&other).launch((&mut x, 1))?;
    assert_says(&finding(copy.launch((&x, &mut y))), "element 1 of `y`", &["global"]);
    // A `Global` need not be written whole.
    y.write(1, &[7])?;
    copy.launch((&x, &mut y))?;
    assert_eq!(y.to_vec()?[..2], [1, 7]);
    Ok(())
}

#[kernel(min_arch = 90, threads = 64)]
unsafe fn stores_one_tile(
    _: Block,
    x: Input<u32>,
    y: TileOutput<u32>,
    pipeline: &mut Pipeline<u32, 2>,
) {
    pipeline.run(|producer| producer.stream(x), |tiles, _| tiles.receive().unwrap().store(y));
}

#[test]
fn an_unwritten_tile_gets_advice_about_tiles() -> Result<()> {
    let device = seeded(0);
    let launcher = load(&device, stores_one_tile()).blocks(1).dynamic_shared(256);
    let found = finding(launcher.launch((&device.zeros(64)?, &mut device.uninitialized(64)?)));
    assert_says(&found, "must store each tile", &[]);
    Ok(())
}
