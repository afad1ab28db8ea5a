//! What the builder and the launcher do to make a first draft fast must not change its results, or hide its panics.

use crate::{Rig, cases, failure::line_of, outcome::panic_of};
use anyhow::Result;
use gridsync::launch::{self, Dim};
use gridsync_device::{Input, Kernel, Output, math::Float};
use gridsync_test_kernels::drafts::*;

cases! {
    Both: every_kind_of_loop_is_right, a_panic_in_a_loop_comes_at_its_turn, a_panic_among_gathered_checks_has_its_line,
        halves_convert_as_on_the_host, a_block_of_any_shape_gets_its_own_size, an_input_is_read_after_the_last_launch,
        what_is_staged_in_shared_memory_arrives, quotients_that_share_a_divisor_are_exact,
        a_short_loop_takes_each_threads_own_turns, a_choice_after_a_shuffle_takes_its_own_case;
    Hopper: a_block_counts_in_its_own_cluster_memory;
}

const SOURCE: &str = include_str!("../kernels/src/drafts.rs");

/// What `loops` leaves in `y`, and its sum.
fn expected(kind: u32, x: &[u32], width: usize) -> (Vec<u32>, u32) {
    let (len, mut y) = (x.len(), vec![0u32; x.len()]);
    let padded = |i: usize| x.get(i).copied().unwrap_or(1);
    let mut sum = 0u32;
    for i in 0..if kind == 11 { len.next_multiple_of(32) } else { len } {
        let mut add = |value| sum = sum.wrapping_add(value);
        match kind {
            0 => add(x[i]),
            1 => y[i] = 3 * x[i],
            2 => add(x[x[i] as usize]),
            3 if x[i].is_multiple_of(3) => y[i] = 7,
            4 => y[i] = x[i / width] + 5 * x[i % width],
            5 => y[i] = x[i / width] + i as u32 % (x[0] + 1),
            6 => add(x[i] + x[len / (i + 1) - 1]),
            7 if i > 0 => y[i] = y[i - 1].wrapping_add(x[i]),
            8 if (len - 1 - i) % width == 0 => y[i] = x[i] + 1,
            9 if x[i] == 0 => break,
            9 => add(x[i]),
            10 => y[i] = x[i] + 2,
            11 => add(padded(i).wrapping_mul(padded(i ^ 1))),
            _ => {}
        }
    }
    (y, sum)
}

fn a_short_loop_takes_each_threads_own_turns(rig: &Rig) -> Result<()> {
    for threads in [1, 7, 64, 96] {
        let mut y = rig.device.zeros(threads)?;
        rig.shaped(short_loops(), 1, threads as u32)?.launch((&mut y,))?;
        for (rank, got) in y.to_vec()?.into_iter().enumerate() {
            let squares = |len: u32| (rank as u32..len).step_by(threads).map(|i| i * i);
            let last = squares(70).fold(0, |last, square| square - last / 2);
            assert_eq!(
                got,
                [squares(250).sum(), squares(250).count() as u32, last],
                "{threads} threads"
            );
        }
    }
    Ok(())
}

/// With 64 threads, the lengths give a thread every count of turns from none to more than two batches.
fn every_kind_of_loop_is_right(rig: &Rig) -> Result<()> {
    let (launcher, mut random) = (rig.shaped(loops(), 2, 32)?, fastrand::Rng::with_seed(1));
    for len in (0..640).step_by(rig.size(7, 213)).chain(rig.size(Some(100_003), None)) {
        // A view from 1 is not aligned for a run.
        let (x, skip) =
            (Vec::from_iter((0..=len).map(|_| random.u32(..len.max(1)))), len as usize % 2);
        let (on_device, x, width) =
            (rig.device.upload(&x)?, &x[skip..][..len as usize], random.u32(1..40));
        for kind in 0..KINDS {
            let (mut y, mut sums) = (rig.device.zeros(x.len())?, rig.device.zeros(KINDS as usize)?);
            launcher.launch((
                kind,
                on_device.view(skip..skip + x.len())?,
                &mut y,
                width,
                &mut sums,
            ))?;
            let found = (y.to_vec()?, sums.to_vec()?[kind as usize]);
            assert!(
                found == expected(kind, x, width as usize),
                "kind {kind}, length {len}, width {width}"
            );
        }
    }
    Ok(())
}

fn what_is_staged_in_shared_memory_arrives(rig: &Rig) -> Result<()> {
    let values = Vec::from_iter((0..2048).map(|i| (i * 7 % 61) as f32));
    let (mut x, mut y) = (rig.device.upload(&values)?, rig.device.zeros(256)?);
    rig.shaped(tile_product(), 1, 256)?.launch((&mut x, &mut y))?;
    for (me, found) in y.to_vec()?.into_iter().enumerate() {
        let (left, right) = (&values[me / 16 * 4..], &values[1024 + me % 16 * 4..]);
        let sum = |i: usize, j: usize| (0..16).map(|k| left[64 * k + i] * right[64 * k + j]).sum();
        assert_eq!(found, [0, 1, 2, 3].map(|i| [0, 1, 2, 3].map(|j| -> f32 { sum(i, j) })));
    }
    let launcher = rig.shaped(staged_reverse(), 1, 64)?;
    for len in [1, 255, 256, 257, 700, 1024] {
        let mut x = rig.device.upload(&Vec::from_iter(0..len))?;
        launcher.launch((&mut x,))?;
        assert_eq!(x.to_vec()?, Vec::from_iter((0..len).rev()));
    }
    Ok(())
}

#[track_caller]
fn assert_panics_at(outcome: launch::Result<()>, mark: &str) {
    let panic = panic_of(outcome);
    assert!(
        panic.message.starts_with("index out of bounds") && panic.at.line == line_of(SOURCE, mark),
        "{panic}"
    );
}

fn a_panic_in_a_loop_comes_at_its_turn(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(copies_too_many(), 1, 1)?;
    for short in 0..10 {
        let values = Vec::from_iter(1..=12);
        let (x, mut y) = (rig.device.upload(&values)?, rig.device.zeros(12)?);
        assert_panics_at(launcher.launch((x.view(..short)?, &mut y, 12)), "loop's load");
        assert_eq!(y.to_vec()?, [&values[..short], &vec![0; 12 - short]].concat());
        y.write(0, &[0; 12])?;
        assert_panics_at(launcher.launch((&x, y.view_mut(..short)?, 12)), "loop's store");
        assert_eq!(y.to_vec()?, [&values[..short], &vec![0; 12 - short]].concat());
    }
    Ok(())
}

fn a_panic_among_gathered_checks_has_its_line(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(reads_eight(), 1, 1)?;
    let (x, mut sum) = (rig.device.upload(&[1u32; 20])?, rig.device.zeros(1)?);
    for len in 0..11 {
        assert_panics_at(launcher.launch((x.view(..len)?, &x, 3, &mut sum)), "first load");
        assert_panics_at(launcher.launch((&x, x.view(..len)?, 3, &mut sum)), "second load");
    }
    // The last of these indices wraps round to one that is in bounds.
    assert_panics_at(launcher.launch((&x, &x, u64::MAX - 2, &mut sum)), "first load");
    assert_eq!(sum.to_vec()?, [0]);
    launcher.launch((x.view(..11)?, x.view(..11)?, 3, &mut sum))?;
    assert_eq!(sum.to_vec()?, [16]);

    let launcher = rig.shaped(reads_apart(), 1, 1)?;
    for bad in 0..4 {
        let mut places = [19, 0, 7, 3];
        places[bad] = 20;
        assert_panics_at(launcher.launch((&x, places, &mut sum)), "load at a place");
    }
    launcher.launch((&x, [19, 0, 7, 3], &mut sum))?;
    assert_eq!(sum.to_vec()?, [4]);
    Ok(())
}

/// Every half, and each as the top of floats at and around the ties of both roundings.
fn halves_convert_as_on_the_host(rig: &Rig) -> Result<()> {
    let words = |half: u32| {
        [half, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001].map(|low| half << 16 | low)
    };
    let x = Vec::from_iter((0..1 << 16).step_by(rig.size(1, 257)).flat_map(words));
    let mut y = rig.device.zeros(x.len())?;
    rig.kernel(conversions())?.launch((&rig.device.upload(&x)?, &mut y))?;
    let bits =
        |values: [f64; 5]| values.map(|value| if value.is_nan() { 1 } else { value.to_bits() });
    for (&word, found) in x.iter().zip(y.to_vec()?) {
        assert_eq!(bits(found), bits(converted(word)), "{word:#x}");
    }
    Ok(())
}

/// One launcher takes each form that a card's compiler is given, and then the first again.
fn a_block_of_any_shape_gets_its_own_size(rig: &Rig) -> Result<()> {
    let mut launcher = rig.kernel(turns_round())?;
    for (threads, blocks) in [
        ([128, 1, 1], [2, 1, 1]),
        ([128, 1, 1], [1, 2, 2]),
        ([64, 1, 1], [2, 1, 1]),
        ([96, 1, 1], [2, 1, 1]),
        ([16, 4, 2], [2, 1, 1]),
        ([1, 32, 1], [2, 1, 1]),
        ([33, 3, 1], [2, 1, 1]),
        ([128, 1, 1], [3, 1, 1]),
    ] {
        launcher = launcher.threads(Dim(threads)).blocks(Dim(blocks));
        let (threads, blocks) = (Dim(threads).count(), Dim(blocks).count());
        let mut y = rig.device.zeros((blocks * threads) as usize)?;
        launcher.launch((&mut y,))?;
        assert_eq!(y.to_vec()?, Vec::from_iter((1..=blocks * threads).map(|next| next % threads)));
    }
    Ok(())
}

fn an_input_is_read_after_the_last_launch(rig: &Rig) -> Result<()> {
    let (device, writer) = (&rig.device, rig.shaped(writes_late(), 1, 32)?);
    let (mut x, mut y) = (device.zeros(32)?, device.zeros(32)?);
    for kernel in [copies_at_once(), waits_and_copies()] {
        let reader = rig.shaped(kernel, 1, 32)?.overlapping();
        for lap in 1..rig.size(100u8, 3) {
            let x = device.lend(&mut x);
            device.graph([writer.call((x, f32::from(lap)))?, reader.call((x, &mut y))?])?.run()?;
            assert_eq!(y.to_vec()?, [f32::from(lap); 32]);
        }
    }
    Ok(())
}

fn quotients_that_share_a_divisor_are_exact(rig: &Rig) -> Result<()> {
    check_quotients(rig, quotients_f32(), 150.0)?;
    check_quotients(rig, quotients_f64(), 1075.0)
}

type Quotients<T> = Kernel<(Input<[T; 4]>, Output<[T; 3]>)>;

/// The operands' sizes go up to two to the `reach`, and as far down.
fn check_quotients<T: Float + Into<f64>>(
    rig: &Rig,
    kernel: Quotients<T>,
    reach: f64,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    let mut operand = || {
        let fraction = [1.0 + random.f64(), 2.0 - (-random.f64() * 53.0).exp2()][random.usize(..2)];
        let size = match random.u8(..32) {
            0 => [0.0, f64::INFINITY, f64::NAN][random.usize(..3)],
            kind => ((2.0 * random.f64() - 1.0) * reach / f64::from(1 + kind / 8)).round().exp2(),
        };
        T::from_f64(if random.bool() { size * fraction } else { -size * fraction })
    };
    let x = Vec::from_iter((0..rig.size(1 << 22, 100)).map(|_| [(); 4].map(|()| operand())));
    let mut y = rig.device.zeros(x.len())?;
    rig.kernel(kernel)?.launch((&rig.device.upload(&x)?, &mut y))?;
    for ([dividends @ .., divisor], quotients) in x.into_iter().zip(y.to_vec()?) {
        for (dividend, quotient) in dividends.into_iter().zip(quotients) {
            let [n, d, right, got]: [f64; 4] =
                [dividend, divisor, dividend / divisor, quotient].map(Into::into);
            assert!(
                got.to_bits() == right.to_bits() || got.is_nan() && right.is_nan(),
                "{n:e} / {d:e}: {got:e}"
            );
        }
    }
    Ok(())
}

fn a_choice_after_a_shuffle_takes_its_own_case(rig: &Rig) -> Result<()> {
    let (blocks, mut random) = (rig.size(200, 2), fastrand::Rng::with_seed(5));
    let keys = Vec::from_iter((0..64 * blocks).map(|_| random.u32(..48)));
    let placed = Vec::from_iter(keys.iter().zip(0..).map(|(&key, place)| [key, place]));
    let mut y = rig.device.zeros(keys.len())?;

    rig.kernel(best_of_warps())?.blocks(blocks).launch((&rig.device.upload(&placed)?, &mut y))?;
    let best = |warp: &[[u32; 2]]| [warp.iter().copied().fold(warp[0], better); 32];
    assert_eq!(y.to_vec()?, Vec::from_iter(placed.chunks(32).flat_map(best)));

    let launcher = rig.kernel(guarded_by_neighbour())?.blocks(blocks);
    launcher.launch((&rig.device.upload(&keys)?, &mut y))?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..keys.len()).map(|i| guarded(keys[i], keys[i ^ 1]))));
    Ok(())
}

fn a_block_counts_in_its_own_cluster_memory(rig: &Rig) -> Result<()> {
    let mut y = rig.device.zeros(128)?;
    rig.kernel(counts_at_home())?.blocks(2).cluster(2).threads(64).launch((&mut y,))?;
    assert_eq!(y.to_vec()?, [64; 128]);
    Ok(())
}
