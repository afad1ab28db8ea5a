//! Softmax and the running sum, against the CPU.

use crate::{
    Rig, cases,
    ops::{assert_close, samples},
};
use anyhow::Result;
use gridsync::{Buffer, Error, Real, Summand, bf16, f16, launch::RawBuffer, reference};
use gridsync_device::math::Float;
use gridsync_kernels::{
    cumsum::{cumsum_f16, narrow_cumsum_i64, walked_cumsum_f16},
    softmax::narrow_softmax_f32,
};

cases! {
    Both: softmax_at_every_width, softmax_is_stable, softmax_takes_rows_in_waves, softmax_needs_no_alignment, broken_rows_are_refused,
        cumsum_at_every_length, each_row_is_summed_by_itself, integers_are_exact_by_every_method,
        cumsum_has_the_same_bits_on_any_grid, cumsum_replays_in_a_graph_and_needs_no_alignment,
        each_reads_what_the_launch_before_wrote, narrow_rows_go_through_tiles, unaligned_rows_keep_to_themselves;
}

fn narrowed<T: Real<Wide: Float>>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::narrow(Float::from_f64(value))).collect()
}

fn widened<T: Real<Wide: Float>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.widen().into()).collect()
}

fn check_softmax<T: Real<Wide: Float>>(rig: &Rig, x: &[T], width: usize) -> Result<()> {
    check_softmax_at(rig, x, width, [0, 0])
}

/// With the input and the output so many elements into their buffers. Each result is checked against its own size, which
/// in a wide row is far below any absolute tolerance.
fn check_softmax_at<T: Real<Wide: Float>>(
    rig: &Rig,
    x: &[T],
    width: usize,
    [from, to]: [usize; 2],
) -> Result<()> {
    let filler = |len| narrowed::<T>(&vec![7.0; len]);
    let (input, mut y) = (
        rig.device.upload(&[&filler(from), x].concat())?,
        rig.device.upload(&filler(to + x.len() + 9))?,
    );
    rig.ops.softmax(input.view(from..)?, y.view_mut(to..to + x.len())?, width)?;
    let (epsilon, tolerance) = match std::any::type_name::<T>().rsplit("::").next() {
        Some("f64") => (1e-300, 1e-14),
        Some("f32") => (1e-37, 3e-6),
        Some("f16") => (3.1e-8, 5e-4),
        _ => (1e-37, 4e-3),
    };
    let right = [vec![7.0; to], reference::softmax(&widened(x), width), vec![7.0; 9]].concat();
    for (i, (actual, expected)) in widened(&y.to_vec()?).into_iter().zip(right).enumerate() {
        let close =
            approx::relative_eq!(actual, expected, epsilon = epsilon, max_relative = tolerance);
        assert!(
            close || (actual.is_nan() && expected.is_nan()),
            "{i} at width {width}: {actual}, not {expected}"
        );
    }
    Ok(())
}

fn check_softmax_of_each_type(
    rig: &Rig,
    (rows, width): (usize, usize),
    starts: [usize; 2],
) -> Result<()> {
    let x: Vec<f64> = samples::<f64>(rows * width, -0.5).iter().map(|x| 10.0 * x).collect();
    check_softmax_at(rig, &narrowed::<f16>(&x), width, starts)?;
    check_softmax_at(rig, &narrowed::<bf16>(&x), width, starts)?;
    check_softmax_at(rig, &narrowed::<f32>(&x), width, starts)?;
    check_softmax_at(rig, &x, width, starts)
}

/// Both sides of each change of kernel, or of the threads that share a row.
fn softmax_at_every_width(rig: &Rig) -> Result<()> {
    let held = [
        (0, 0),
        (0, 5000),
        (70, 1),
        (2100, 2),
        (37, 7),
        (37, 8),
        (21, 14),
        (11, 10),
        (9, 33),
        (5, 256),
        (5, 257),
        (3, 1024),
        (7, 1025),
    ];
    let wide = [(2, 6500), (1, 9001), (4, 8200), (7, 32_769)];
    let large = [
        (600_001, 4),
        (800_001, 3),
        (100_001, 8),
        (400_001, 12),
        (150_001, 27),
        (60_001, 77),
        (20_001, 56),
        (2001, 129),
        (3001, 139),
        (120_001, 19),
        (100_001, 10),
        (40_001, 16),
        (20_001, 30),
        (6001, 63),
        (9001, 127),
        (40_001, 33),
        (70_001, 64),
        (20_000, 100),
        (5000, 577),
        (3000, 4099),
        (300, 16_384),
        (300, 32_767),
        (300, 32_768),
        (300, 50_257),
        (8, 131_072),
        (50, 100_003),
        (300, 140_001),
        (17, 1_000_003),
        (1, 30_000_001),
    ];
    let mut shapes = held.iter().chain(&wide).chain(rig.size(&large[..], &[]));
    shapes.try_for_each(|&shape| check_softmax_of_each_type(rig, shape, [0, 0]))
}

/// The last wave lacks a row, and few rows are aligned.
fn softmax_takes_rows_in_waves(rig: &Rig) -> Result<()> {
    let rig = &rig.fresh(|simulator| simulator.resident_blocks(10))?;
    let (rows, width) = (rig.device.info().multiprocessors as usize + 1, rig.size(300_001, 32_801));
    let mut x = samples::<f32>(rows * width, -1e4);
    (x[7], x[width + 5000], x[3 * width - 1]) = (f32::NAN, f32::INFINITY, 1e4);
    x[3 * width..4 * width - 9].fill(f32::NEG_INFINITY);
    check_softmax(rig, &x, width)?;
    check_softmax_at(rig, &narrowed::<f16>(&samples::<f64>(rows * width, 0.0)), width, [1, 2])
}

fn softmax_needs_no_alignment(rig: &Rig) -> Result<()> {
    for starts in [[1, 0], [0, 1], [3, 3], [8, 16]] {
        for shape in [(5, 16), (2, 1040)] {
            check_softmax_of_each_type(rig, shape, starts)?;
        }
    }
    check_softmax_of_each_type(rig, (3, 4101), [1, 2])?;
    check_softmax_of_each_type(rig, (1, 17_000), [1, 2])
}

fn softmax_is_stable(rig: &Rig) -> Result<()> {
    for width in [2, 5, 8, 301, 4100, 17_001, rig.size(1_000_003, 40_001)] {
        let row = |base: f32, special: f32| {
            let mut row = samples::<f32>(width, base.into());
            row[width - 2] = special;
            row
        };
        let (masked, lowest) = (f32::NEG_INFINITY, f32::MIN);
        let rows = [row(1e4, masked), row(-1e4, lowest), row(masked, 3.0), row(lowest, f32::MAX)];
        check_softmax(rig, &rows.concat(), width)?;
        check_softmax(
            rig,
            &[row(0.0, f32::NAN), row(0.0, f32::INFINITY), row(masked, masked)].concat(),
            width,
        )?;
        check_softmax(rig, &vec![-1e300f64; width], width)?;
    }
    Ok(())
}

fn broken_rows_are_refused(rig: &Rig) -> Result<()> {
    let (x, mut y) = (rig.device.zeros::<f32>(6)?, rig.device.zeros(6)?);
    for width in [0, 4, 7] {
        assert!(matches!(rig.ops.softmax(&x, &mut y, width), Err(Error::Width { len: 6, .. })));
        assert!(matches!(rig.ops.cumsum_rows(&x, &mut y, width), Err(Error::Width { len: 6, .. })));
    }
    Ok(())
}

fn cumsum<T: Summand>(rig: &Rig, x: &[T]) -> Result<Vec<T>> {
    let mut y = rig.device.zeros(x.len())?;
    rig.ops.cumsum(&rig.device.upload(x)?, &mut y)?;
    Ok(y.to_vec()?)
}

/// Both sides of each change of method.
fn cumsum_at_every_length(rig: &Rig) -> Result<()> {
    for len in [
        0,
        1,
        7,
        256,
        257,
        1024,
        2049,
        4096,
        4097,
        8192,
        8193,
        rig.size(50_000_001, 9001),
        rig.size(3_000_001, 1),
    ] {
        let (narrow, wide) = (samples::<f32>(len, -0.4), samples::<f64>(len, 1.0));
        assert_close(&cumsum(rig, &narrow)?, &reference::cumsum(&narrow));
        assert_close(&cumsum(rig, &wide)?, &reference::cumsum(&wide));
    }
    Ok(())
}

fn cumsum_rows<T: Summand>(rig: &Rig, x: &[T], width: usize) -> Result<Vec<T>> {
    let mut y = rig.device.zeros(x.len())?;
    rig.ops.cumsum_rows(&rig.device.upload(x)?, &mut y, width)?;
    Ok(y.to_vec()?)
}

/// Odd widths leave most rows unaligned. The first row's NaN must stay in it.
fn each_row_is_summed_by_itself(rig: &Rig) -> Result<()> {
    fn check<T: Summand + Real<Wide: Float>>(rig: &Rig, x: &[f64], width: usize) -> Result<()> {
        let x = narrowed::<T>(x);
        let y = cumsum_rows(rig, &x, width)?;
        assert!(widened(&y[width - 1..width])[0].is_nan());
        for row in [1, x.len() / width - 1] {
            let (x, y) = (&x[row * width..][..width], &y[row * width..][..width]);
            let (exact, tolerance) =
                (reference::cumsum(&widened(x)), [4e-3, 1e-7, 1e-11][size_of::<T>() / 4]);
            assert_eq!(
                reference::first_mismatch(&widened(y), &exact, tolerance),
                None,
                "at width {width}"
            );
        }
        Ok(())
    }
    let large = [
        (100_003, 3),
        (700_001, 3),
        (54_001, 13),
        (70_001, 101),
        (9001, 577),
        (1000, 8192),
        (41, 50_257),
        (300, 40_001),
    ];
    for &(rows, width) in
        [(1700, 1), (43, 7), (9, 64), (7, 301), (3, 8195)].iter().chain(rig.size(&large[..], &[]))
    {
        let mut x = samples::<f64>(rows * width, -0.5);
        x[width - 1] = f64::NAN;
        check::<f16>(rig, &x, width)?;
        check::<bf16>(rig, &x, width)?;
        check::<f32>(rig, &x, width)?;
        check::<f64>(rig, &x, width)?;
    }
    Ok(())
}

/// Rows that a block walks along, stretches of one step and of several, and tiles. There each row has a window of tiles and
/// the start of another, which no tile of the next row may look back at.
fn integers_are_exact_by_every_method(rig: &Rig) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    for (rows, width) in [(40, 4099), (3, 5001), (65, 8200), (rig.size(9, 3), 257 * 4096 + 1)] {
        let x: Vec<i64> = (0..rows * width).map(|_| random.i64(..)).collect();
        assert_running_sums(&x, &cumsum_rows(rig, &x, width)?, width);
    }
    Ok(())
}

fn assert_running_sums(x: &[i64], y: &[i64], width: usize) {
    let before = |i: usize| if i.is_multiple_of(width) { 0 } else { y[i - 1] };
    assert!((0..x.len()).all(|i| y[i] == x[i].wrapping_add(before(i))), "at width {width}");
}

/// The kernels that only millions of elements reach otherwise. A block takes several tiles, and the last is short.
fn narrow_rows_go_through_tiles(rig: &Rig) -> Result<()> {
    let (module, rows, width) = (rig.device.load(&gridsync::PTX)?, 1001, 5);
    let (tile, len) = (136 * width as u32, rows * width);
    let whole: Vec<i64> = (0..=len as i64).map(|i| i * i).collect();
    let mut logits = samples::<f32>(len + 1, -0.5);
    (logits[7], logits[21], logits[len - 2]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    for (from, to, lanes) in [(0, 0, 1), (1, 0, 2), (0, 1, 4)] {
        let (x, mut y) = (rig.device.upload(&whole)?, rig.device.zeros(to + len)?);
        let kernel = module.kernel(narrow_cumsum_i64())?.blocks(3).threads((1, 128));
        kernel.launch((x.view(from..from + len)?, y.view_mut(to..)?, width as u32, tile))?;
        assert_running_sums(&whole[from..from + len], &y.to_vec()?[to..], width);

        let (x, mut y) = (rig.device.upload(&logits)?, rig.device.zeros(to + len)?);
        let kernel = module.kernel(narrow_softmax_f32())?.blocks(3).threads((lanes, 128 / lanes));
        kernel.launch((x.view(from..from + len)?, y.view_mut(to..)?, width as u32, tile))?;
        let right = reference::softmax(&widened(&logits[from..from + len]), width);
        for (actual, right) in widened(&y.to_vec()?[to..]).into_iter().zip(right) {
            assert!((actual - right).abs() < 1e-6 || (actual.is_nan() && right.is_nan()));
        }
    }
    Ok(())
}

/// Rows of halves that begin within a run: walked along, and in tiles. There a row's last tile is empty if the row begins
/// early enough in its run. Each row ends with a NaN, which the next shares a run with.
fn unaligned_rows_keep_to_themselves(rig: &Rig) -> Result<()> {
    type Sum<'a> = &'a dyn Fn(&Buffer<f16>, &mut Buffer<f16>) -> Result<()>;
    let check = |rows: usize, width: usize, sum: Sum<'_>| {
        let term =
            |i: usize| if (i + 1).is_multiple_of(width) { f64::NAN } else { (i % 3) as f64 - 1.0 };
        let (x, mut y) =
            ((0..rows * width).map(term).collect::<Vec<_>>(), rig.device.zeros(rows * width)?);
        sum(&rig.device.upload(&narrowed(&x))?, &mut y)?;
        for (x, y) in x.chunks(width).zip(widened(&y.to_vec()?).chunks(width)) {
            assert!(y[..width - 1] == reference::cumsum(&x[..width - 1]), "at width {width}");
            assert!(y[width - 1].is_nan());
        }
        anyhow::Ok(())
    };
    let module = rig.device.load(&gridsync::PTX)?;
    let walked = module.kernel(walked_cumsum_f16())?.blocks(2).threads((32, 2));
    check(9, 509, &|x, y| Ok(walked.launch((x, y, 509))?))?;
    let tiled = module.kernel(cumsum_f16())?.blocks(2);
    check(3, 16_381, &|x, y| Ok(tiled.launch((x, y, 16_381, 2, &mut rig.device.zeros(12)?))?))?;
    for &(rows, width) in rig.size(&[(9001, 577), (260, 32_765), (3, 257 * 16_384 - 3)][..], &[]) {
        check(rows, width, &|x, y| Ok(rig.ops.cumsum_rows(x, y, width)?))?;
    }
    Ok(())
}

fn cumsum_has_the_same_bits_on_any_grid(rig: &Rig) -> Result<()> {
    let x: Vec<f64> = samples::<f64>(rig.size(300_000, 9000), -0.5)
        .iter()
        .map(|x| x * (40.0 * x).exp())
        .collect();
    let one_block = Rig::simulated(gridsync::Simulator::new().resident_blocks(1))?;
    assert!(cumsum(rig, &x)? == cumsum(&one_block, &x)?);
    Ok(())
}

fn cumsum_replays_in_a_graph_and_needs_no_alignment(rig: &Rig) -> Result<()> {
    let (x, y) = (rig.device.upload(&[1i64; 3001])?, rig.device.zeros::<i64>(3002)?);
    // SAFETY: both lie within their buffers, which nothing else uses meanwhile.
    let (input, mut output) = unsafe {
        (RawBuffer::<i64>::new(x.address() + 8, 3000), RawBuffer::new(y.address() + 8, 3000))
    };
    let graph = rig.device.graph([rig.ops.cumsum_call(&input, &mut output)?])?;
    rig.device.scope(|queue| (0..rig.size(1000, 3)).try_for_each(|_| queue.push(&graph)))?;
    assert!(y.to_vec()? == (0..=3000).chain([0]).collect::<Vec<_>>());
    Ok(())
}

/// In a graph, each may begin while the one before still runs.
fn each_reads_what_the_launch_before_wrote(rig: &Rig) -> Result<()> {
    let (device, ops) = (&rig.device, &rig.ops);
    for (rows, width) in [(43, 2), (9, 301), (2, 9001)] {
        let x = samples::<f32>(rows * width, -0.5);
        let (mut a, mut b) = (device.upload(&x)?, device.zeros::<f32>(x.len())?);
        ops.cumsum_rows(&a, &mut b, width)?;
        ops.softmax(&b, &mut a, width)?;
        ops.cumsum_rows(&a, &mut b, width)?;
        let expected = b.to_vec()?;

        let (mut a, mut b) = (device.upload(&x)?, device.zeros::<f32>(x.len())?);
        {
            let (a, b) = (device.lend(&mut a), device.lend(&mut b));
            let sum = ops.cumsum_rows_call(a, b, width)?;
            device.graph([sum.clone(), ops.softmax_call(b, a, width)?, sum])?.run()?;
        }
        assert!(b.to_vec()? == expected, "at width {width}");
    }
    Ok(())
}
