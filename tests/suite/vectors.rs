//! The collectives on vectors, and a roster's all-reduce.

use crate::{
    Rig, cases,
    failure::{assert_usable, line_of},
    outcome::{assert_says, panic_of},
    rig::uniform,
};
use anyhow::Result;
use gridsync::{bf16, launch::Launcher};
use gridsync_device::{
    Global, Input, Kernel, Numeric,
    abi::{Method, workspace::ROUND},
};
use gridsync_kernels::stress::stress_vectors;
use gridsync_test_kernels::vectors::*;

cases! {
    Both: every_kind_and_length_in_groups, every_kind_on_the_grid, vectors_survive_a_wrap, a_silent_reader_is_not_lapped,
        sums_are_right_and_repeat_bit_for_bit, a_long_vector_is_refused_with_both_numbers,
        work_begins_when_the_block_has_sent, a_roster_sums_those_that_remain, halves_add_up_in_f32,
        a_sums_bits_do_not_depend_on_its_length, counted_sums_have_their_resolution, a_term_past_its_bound_is_an_error,
        a_block_that_has_failed_sends_nothing;
}

/// With the least room, short vectors take the methods and the several rounds of long ones.
fn cramped<P: Copy + 'static>(launcher: Launcher<P>) -> Result<Launcher<P>> {
    let plan = launcher.plan()?;
    Ok(launcher.method(Method {
        vector_slots: 16,
        ..Method::for_shape(plan.blocks.count(), plan.threads.count())
    }))
}

fn in_groups(
    rig: &Rig,
    (blocks, threads): (u32, u32),
    size: u32,
    lengths: &[u32],
    tight: bool,
) -> Result<u32> {
    let room = 4 * lengths.iter().fold(1, |most, &len| most.max(len as usize));
    let launcher = rig.shaped(group_vectors(), blocks, threads)?.dynamic_shared(room);
    let (launcher, lengths) =
        (if tight { cramped(launcher)? } else { launcher }, rig.device.upload(lengths)?);
    Ok(rig.faults(|faults| launcher.launch((size, &lengths, faults)))?)
}

fn every_kind_and_length_in_groups(rig: &Rig) -> Result<()> {
    for (shape, size) in [((5, 33), 2), ((4, 3), 3), ((3, 64), 1)] {
        assert_eq!(in_groups(rig, shape, size, &[0, 1, 2, 31, 97], false)?, 0, "{shape:?}");
        assert_eq!(in_groups(rig, shape, size, &[1, 7, 127], true)?, 0, "{shape:?}");
    }
    // Enough blocks that all the warps fold a tile together.
    let rig = rig.fresh(|simulator| simulator.resident_blocks(13))?;
    assert_eq!(in_groups(&rig, (13, 70), 13, &[401], false)?, 0);
    if rig.size(true, false) {
        let (all, lengths) = (rig.blocks(), [132, 1056, 2049, 4224, 6151, 16_384, 16_411]);
        for (shape, size) in
            [((all, 384), all), ((all, 1024), all), ((all, 100), all / 3), ((2 * all, 256), 8)]
        {
            assert_eq!(in_groups(&rig, shape, size, &lengths, false)?, 0, "{shape:?}");
        }
    }
    Ok(())
}

fn on_the_grid(rig: &Rig, blocks: u32, threads: u32, longest: usize, rounds: u32) -> Result<()> {
    let launcher = rig.device.load(&gridsync::PTX)?.kernel(stress_vectors())?;
    let mut counts = rig.device.zeros(4)?;
    launcher.blocks(blocks).threads(threads).dynamic_shared(4 * longest).launch((
        &mut counts,
        blocks,
        rounds,
        2000,
    ))?;
    assert_eq!(counts.to_vec()?, [0, 0, 0, rounds.into()]);
    Ok(())
}

fn every_kind_on_the_grid(rig: &Rig) -> Result<()> {
    on_the_grid(rig, rig.blocks(), rig.size(256, 40), rig.size(20_000, 200), rig.size(5000, 20))?;
    on_the_grid(rig, rig.size(6 * rig.blocks(), 1), 32, rig.size(3000, 50), rig.size(500, 10))
}

fn vectors_survive_a_wrap(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator)?;
    // Leaves other values under the tags that follow the wrap.
    assert_eq!(in_groups(&rig, (4, 8), 2, &[9], false)?, 0);
    // SAFETY: the tag is above all those used before.
    unsafe { rig.device.fast_forward(0u32.wrapping_sub(2 * ROUND), u32::MAX - 2) }?;
    assert_eq!(in_groups(&rig, (4, 8), 2, &[11], true)?, 0);
    on_the_grid(&rig, 3, 8, 9, 8)?;
    assert_usable(&rig)
}

fn a_silent_reader_is_not_lapped(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(slow_readers(), rig.blocks(), 32)?;
    // As tagged words, and through a barrier.
    for len in [16 * u64::from(rig.blocks()) + 1, 6145] {
        rig.faultless(|faults| launcher.launch((rig.size(2000, 8), len, faults)))?;
    }
    Ok(())
}

fn work_begins_when_the_block_has_sent(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(busy_readers(), rig.blocks(), rig.size(256, 64))?;
    // As tagged words, and through a barrier.
    for len in [1, rig.size(577, 37), 6145] {
        let launcher = launcher.clone().dynamic_shared(4 * len);
        assert_eq!(rig.faults(|faults| launcher.launch((rig.size(2000, 4), faults)))?, 0, "{len}");
    }
    Ok(())
}

fn check_sums<T: Numeric<Wide: Into<f64>>>(
    rig: &Rig,
    kernel: Kernel<(Global<T>, Global<T>, u32)>,
    narrow: fn(f64) -> T,
    tolerance: f64,
) -> Result<()> {
    let blocks = rig.blocks() as usize;
    for (len, tight) in rig
        .size([(1, false), (1057, false), (16_384, false)], [(1, false), (37, false), (151, true)])
    {
        let launcher = rig.shaped(kernel, blocks as u32, rig.size(384, 33))?;
        let launcher = launcher.dynamic_shared(len * size_of::<T>());
        let launcher = if tight { cramped(launcher)? } else { launcher };
        let x: Vec<T> =
            uniform(blocks * len, 0.0).map(|value| narrow((9.0 * value).exp())).collect();
        let run = |seed| -> Result<Vec<f64>> {
            let (mut rows, mut reversed) = (rig.device.upload(&x)?, rig.device.zeros(x.len())?);
            launcher.launch((&mut rows, &mut reversed, seed))?;
            let [rows, reversed] = [rows.to_vec()?, reversed.to_vec()?].map(|values| {
                values.into_iter().map(|value| value.widen().into()).collect::<Vec<f64>>()
            });
            assert!(rows.chunks(len).all(|row| row == &rows[..len]), "blocks disagree");
            assert!(reversed.iter().rev().eq(&rows));
            Ok(rows)
        };
        let sums = run(0)?;
        for (column, sum) in sums[..len].iter().enumerate() {
            let expected: f64 =
                x[column..].iter().step_by(len).map(|value| value.widen().into()).sum();
            approx::assert_relative_eq!(*sum, expected, max_relative = tolerance);
        }
        for seed in 1..rig.size(10, 2) {
            assert!(run(seed)? == sums, "another run has other bits");
        }
    }
    Ok(())
}

fn sums_are_right_and_repeat_bit_for_bit(rig: &Rig) -> Result<()> {
    check_sums(rig, sum_rows_f32(), |value| value as f32, 1e-6)?;
    check_sums(rig, sum_rows_f64(), |value| value, 1e-14)?;
    // One rounding: half a unit of bf16's eight bits.
    check_sums(rig, sum_rows_bf16(), bf16::from_f64, 1.001 / 256.0)
}

fn a_long_vector_is_refused_with_both_numbers(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(slow_readers(), 2, 32)?;
    for len in [1_310_721, 1 << 40] {
        let panic = panic_of(rig.faults(|faults| launcher.launch((1, len, faults))));
        assert_says(&panic.message, &[&format!("{len} elements"), "1310720"]);
        assert_eq!(panic.at.line, line_of(SOURCE, "begin"));
    }
    assert_usable(rig)
}

fn a_roster_sums_those_that_remain(rig: &Rig) -> Result<()> {
    for (blocks, threads) in [(rig.size(rig.blocks(), 6), 70), (5, 3), (1, 32)] {
        let launcher = rig.shaped(roster_sums(), blocks, threads)?;
        rig.faultless(|faults| launcher.launch((faults,)))?;
    }
    Ok(())
}

/// Added as `bf16`, the ones would be lost beside 256.
fn halves_add_up_in_f32(rig: &Rig) -> Result<()> {
    let mut x = [bf16::ONE; 3 * 98];
    (x[0], x[1]) = (bf16::from_f32(256.0), bf16::from_f32(0.5));
    let mut out = rig.device.zeros(6)?;
    rig.shaped(half_reductions(), 3, 98)?.launch((&rig.device.upload(&x)?, &mut out))?;
    assert_eq!(out.to_vec()?, [286.5, 352.5, 548.5, 352.5, 256.0, 0.5].map(bf16::from_f32));
    Ok(())
}

/// The longest takes the other method.
fn a_sums_bits_do_not_depend_on_its_length(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(19))?;
    let blocks = rig.size(rig.blocks(), 19) as usize;
    let columns: Vec<_> =
        uniform(8 * blocks, 0.0).map(|value| (9.0 * value).exp() as f32).collect();
    let mut results = Vec::new();
    for (len, tight) in
        [(8, false), (rig.size(256, 24), false), (rig.size(3000, 40), rig.size(false, true))]
    {
        let launcher = rig.shaped(sum_rows_f32(), blocks as u32, 64)?.dynamic_shared(4 * len);
        let rows: Vec<_> =
            (0..blocks * len).map(|index| columns[index / len * 8 + index % 8]).collect();
        let (mut rows, reversed) = (rig.device.upload(&rows)?, rig.device.scratch(rows.len())?);
        if tight { cramped(launcher)? } else { launcher }.launch((&mut rows, reversed, 0))?;
        results.extend(rows.to_vec()?.chunks(8).map(<[f32]>::to_vec));
    }
    assert!(results.iter().all(|sums| *sums == results[0]));
    Ok(())
}

/// The sums of rows of `len`, of which the four blocks have these `terms`, over and over.
fn counted<T: Numeric + PartialEq + std::fmt::Debug>(
    rig: &Rig,
    kernel: Kernel<(Global<T>, Input<T>)>,
    (terms, bound): (&[[T; 4]], T),
    sums: &[T],
) -> gridsync::launch::Result<()> {
    for (len, tight) in
        [(terms.len(), false), (rig.size(3001, 150), true), (rig.size(2049, 37), false)]
    {
        let launcher = rig.shaped(kernel, 4, 33)?.dynamic_shared(len * size_of::<T>());
        let method =
            Method { vector_slots: if tight { 16 } else { 1024 }, ..Method::for_shape(4, 33) };
        let rows: Vec<_> =
            (0..4 * len).map(|index| terms[index % len % terms.len()][index / len]).collect();
        let mut rows = rig.device.upload(&rows)?;
        launcher.method(method).launch((&mut rows, &rig.device.upload(&[bound])?))?;
        for (index, sum) in rows.to_vec()?.into_iter().enumerate() {
            assert_eq!(sum, sums[index % len % sums.len()], "{index} of {len}");
        }
    }
    Ok(())
}

fn counted_sums_have_their_resolution(rig: &Rig) -> Result<()> {
    // That of a bound of 1,000 is 2⁻²⁷.
    let unit = 0.5f64.powi(27);
    let terms = [[1000.0; 4], [-1000.0, 1000.0, unit, 0.4 * unit], [-0.6 * unit, -2.5, 0.0, -0.0]];
    let sums = [4000.0, unit, -2.5 - unit];
    counted(rig, count_rows_f64(), (&terms, 1000.0), &sums)?;
    let narrow = terms.map(|terms| terms.map(|term| term as f32));
    counted(rig, count_rows_f32(), (&narrow, 1000.0), &sums.map(|sum| sum as f32))?;
    let halves = [256.0, 1.0, 0.5, 0.5].map(bf16::from_f32);
    counted(rig, count_rows_bf16(), (&[halves], halves[0]), &[bf16::from_f32(258.0)])?;
    let wide = [[i64::MAX, 1, 0, 0], [-1; 4], [u32::MAX.into(); 4]];
    Ok(counted(rig, count_rows_i64(), (&wide, 0), &[i64::MIN, -4, 4 * i64::from(u32::MAX)])?)
}

fn a_term_past_its_bound_is_an_error(rig: &Rig) -> Result<()> {
    for (term, bound) in
        [(1.001, 1.0), (-2.0, 1.0), (f32::NAN, 1.0), (f32::INFINITY, f32::INFINITY), (0.0, 0.0)]
    {
        let panic =
            panic_of(counted(rig, count_rows_f32(), (&[[0.0, 0.0, term, 0.0]], bound), &[]));
        assert_says(&panic.message, &["bound"]);
        assert_eq!(panic.at.line, line_of(SOURCE, "within"));
    }
    Ok(counted(rig, count_rows_f32(), (&[[1.0; 4]], 1.0), &[4.0])?)
}

fn a_block_that_has_failed_sends_nothing(rig: &Rig) -> Result<()> {
    let mut out = rig.device.zeros(6)?;
    assert_says(
        panic_of(rig.shaped(sends_after_a_panic(), 3, 64)?.launch((&mut out,))).message,
        &["not done"],
    );
    assert_eq!(out.to_vec()?, [0; 6]);
    assert_usable(rig)
}
