//! Conjugate gradient and power iteration, on generated matrices and on real ones.

use crate::{Rig, cases, rig::uniform};
use anyhow::{Context, Result};
use approx::assert_relative_eq;
use gridsync::{
    Error,
    sparse::{Cause, Eigenpair, Matrix, Solution, Stop, Unfit, Unsolved},
};
use std::{
    env,
    f64::consts::{FRAC_1_SQRT_2, PI},
    fmt::Debug,
    path::PathBuf,
};

cases! {
    Both: poisson_is_solved, rows_of_every_length_are_multiplied, the_eigenvalue_has_its_sign, runs_repeat_bit_for_bit,
        extreme_scales_do_not_overflow, an_unfit_matrix_is_refused, no_answer_is_an_error_with_its_cause,
        a_singular_system_is_solved_or_stops_soon, a_resident_matrix_gives_the_same_outcomes,
        disordered_rows_are_refused, rows_with_pieces_give_the_same_answers, a_run_goes_on_from_where_another_ended,
        the_first_unfit_entry_is_found_wherever_it_is;
    RealMatrices: real_eigenvalues_match_scipy, real_iteration_counts_match_scipy;
}

/// The folder with the SuiteSparse matrices that the tests name, if it is there.
pub fn real_matrices() -> Option<PathBuf> {
    env::var_os("GRIDSYNC_MATRICES").map(PathBuf::from)
}

fn real(name: &str) -> Result<Matrix> {
    let path =
        real_matrices().context("GRIDSYNC_MATRICES is not set")?.join(name).with_extension("mtx");
    Matrix::read_market(&path).with_context(|| path.display().to_string())
}

fn dense<const N: usize>(rows: [[f64; N]; N]) -> Matrix {
    Matrix::from_entries(N, N, (0..N * N).map(|i| (i / N, i % N, rows[i / N][i % N]))).unwrap()
}

fn scaled(a: &Matrix, factor: f64) -> Matrix {
    Matrix::from_entries(
        a.rows(),
        a.columns(),
        a.entries().map(|(i, j, value)| (i, j, factor * value)),
    )
    .unwrap()
}

/// Solves for a vector of ones.
fn solve(rig: &Rig, a: &Matrix, stop: Stop) -> gridsync::Result<Solution> {
    let b = a.multiply(&vec![1.0; a.columns()])?;
    let solution = rig.ops.solver(a)?.solve(&b, stop)?;
    assert_residual(solution.report.residual, &a.multiply(&solution.vector)?, &b);
    Ok(solution)
}

fn power(rig: &Rig, a: &Matrix, stop: Stop) -> gridsync::Result<Eigenpair> {
    let pair = rig.ops.solver(a)?.power(stop)?;
    assert_eigen_residual(pair.report.residual, a, pair.eigenvalue, &pair.vector)?;
    Ok(pair)
}

fn assert_eigen_residual(
    reported: f64,
    a: &Matrix,
    eigenvalue: f64,
    vector: &[f64],
) -> gridsync::Result<()> {
    let wanted: Vec<_> = vector.iter().map(|element| element * eigenvalue).collect();
    assert_residual(reported, &a.multiply(vector)?, &wanted);
    Ok(())
}

/// Holds the device's residual to the CPU's.
fn assert_residual(reported: f64, actual: &[f64], wanted: &[f64]) {
    let miss = actual.iter().zip(wanted).fold(0.0, |norm, (a, b)| f64::hypot(norm, a - b));
    let size = wanted.iter().copied().fold(0.0, f64::hypot);
    assert_relative_eq!(reported, miss / size, epsilon = 1e-15, max_relative = 1e-3);
}

fn assert_ones(solution: &Solution, tolerance: f64) {
    assert!(solution.report.residual <= 1e-10, "{:?}", solution.report);
    assert!(solution.vector.iter().all(|x| (x - 1.0).abs() < tolerance), "{:?}", solution.report);
}

fn assert_within_a_tenth(iterations: u32, expected: u32) {
    assert!(
        iterations.abs_diff(expected) * 10 <= expected,
        "{iterations} iterations, not {expected}"
    );
}

/// The counts are those of SciPy's `cg`. The sizes take one block, several, and more than fits on chip.
fn poisson_is_solved(rig: &Rig) -> Result<()> {
    let large = [(512, 1005), (1024, 1979), (2048, 3878)];
    for &(side, iterations) in [(1, 1), (9, 13), (30, 64)].iter().chain(rig.size(&large[..], &[])) {
        let solution = solve(rig, &Matrix::poisson(side)?, Stop::default())?;
        assert_ones(&solution, 1e-6);
        assert_within_a_tenth(solution.report.iterations, iterations);
    }
    Ok(())
}

/// A symmetric matrix with a dominant diagonal, and rows of one entry up to all of them.
fn ragged(n: usize) -> Matrix {
    let mut random = fastrand::Rng::with_seed(2);
    let mut entries: Vec<_> = (0..n).map(|i| (i, i, 1.0)).collect();
    for i in (0..n - 1).step_by(3) {
        let count = if i == 3 { 4 * n } else { random.usize(..100) >> random.u32(..6) };
        for _ in 0..count {
            let (j, value) = (random.usize(..n - 1), random.f64() - 0.5);
            entries.extend([
                (i, j, value),
                (j, i, value),
                (i, i, value.abs()),
                (j, j, value.abs()),
            ]);
        }
    }
    Matrix::from_entries(n, n, entries).unwrap()
}

/// Part of the larger matrix is on chip, and part is not.
fn rows_of_every_length_are_multiplied(rig: &Rig) -> Result<()> {
    for a in [ragged(300), ragged(rig.size(150_000, 7))] {
        let x: Vec<f64> = uniform(a.rows(), -0.5).collect();
        let solution =
            rig.ops.solver(&a)?.solve(&a.multiply(&x)?, Stop::default().tolerance(1e-13))?;
        assert_eq!(gridsync::reference::first_mismatch(&solution.vector, &x, 1e-7), None);
    }
    Ok(())
}

/// A dominant diagonal, and so many entries in the rows and columns of some `hubs`.
fn with_hubs(n: usize, hubs: &[(usize, usize)]) -> Matrix {
    let spokes = hubs.iter().flat_map(|&(hub, count)| (0..count).map(move |j| (hub, j)));
    let entries =
        spokes.zip(uniform(n * hubs.len(), -0.3)).flat_map(|((i, j), value): (_, f64)| {
            [(i, j, value), (j, i, value), (i, i, value.abs()), (j, j, value.abs())]
        });
    Matrix::from_entries(n, n, entries.chain((0..n).map(|i| (i, i, 1.0)))).unwrap()
}

/// The hubs are the first row, the last, and neighbours. One's last piece has a single entry.
fn rows_with_pieces_give_the_same_answers(rig: &Rig) -> Result<()> {
    let (n, stop) = (rig.size(1_000_000, 970), Stop::default().tolerance(1e-6));
    let a = with_hubs(n, &[(0, n), (1, 961), (n - 1, n / 5 * 4)]);
    let x: Vec<f64> = uniform(n, -0.5).collect();
    let b = a.multiply(&x)?;
    // From a start that is not zero, whose product needs the pieces too.
    let solution = rig.ops.solver(&a)?.solve_from(&b, &vec![1.0; n], stop)?;
    assert_residual(solution.report.residual, &a.multiply(&solution.vector)?, &b);
    assert!(
        solution.report.residual <= 1e-6 && solution.report.iterations < 30,
        "{:?}",
        solution.report
    );
    let pair = power(rig, &with_hubs(n, &[(n / 2, n)]), stop)?;
    assert!(pair.report.residual <= 1e-6 && pair.vector[n / 2] > 0.99, "{:?}", pair.report);
    Ok(())
}

fn a_run_goes_on_from_where_another_ended(rig: &Rig) -> Result<()> {
    let (a, stop) = (scaled(&Matrix::poisson(4)?, 1e20), Stop::default());
    let (solver, b) = (rig.ops.solver(&a)?, uniform(16, 3.0).collect::<Vec<f64>>());
    let so_far = unsolved(solver.solve(&b, stop.max_iterations(3)));
    assert_residual(so_far.report.residual, &a.multiply(&so_far.vector)?, &b);
    let unmoved = unsolved(solver.solve_from(&b, &so_far.vector, stop.max_iterations(0)));
    assert_eq!((&unmoved.vector, unmoved.eigenvalue), (&so_far.vector, None));
    for limit in 0..4 {
        let Unsolved { vector, eigenvalue, report, .. } =
            unsolved(solver.power(stop.max_iterations(limit)));
        assert_eigen_residual(report.residual, &a, eigenvalue.unwrap(), &vector)?;
        assert_relative_eq!(
            vector.iter().fold(0.0, |norm, &it| f64::hypot(norm, it)),
            1.0,
            epsilon = 1e-12
        );
        assert_eq!(report.iterations, limit);
    }
    let answer = solver.solve_from(&b, &so_far.vector, stop)?.vector;
    assert_eq!(solver.solve_from(&b, &answer, stop.tolerance(1e-9))?.report.iterations, 0);
    assert_eq!(solver.solve_from(&[0.0; 16], &answer, stop)?.vector, [0.0; 16]);
    assert!(matches!(solver.solve_from(&b, &[0.0], stop), Err(Error::Length { .. })));
    let message = solver.solve_from(&b, &[f64::INFINITY; 16], stop).unwrap_err().to_string();
    assert_eq!(message, "the vector to start from is inf in row 1 (from 1)");
    Ok(())
}

fn the_eigenvalue_has_its_sign(rig: &Rig) -> Result<()> {
    let side = rig.size(100, 4);
    let (a, largest) = (Matrix::poisson(side)?, 4.0 + 4.0 * (PI / f64::from(side + 1)).cos());
    for sign in [1.0, -1.0] {
        assert_relative_eq!(
            power(rig, &scaled(&a, sign), Stop::default())?.eigenvalue,
            sign * largest,
            max_relative = 1e-10
        );
    }
    let pair =
        power(rig, &dense([[-5.0, 0.0, 0.0], [4.5, 1.0, 1.0], [0.0, 0.0, 2.0]]), Stop::default())?;
    assert_relative_eq!(pair.eigenvalue, -5.0, max_relative = 1e-9);
    assert_relative_eq!(pair.vector[..], [0.8, -0.6, 0.0], epsilon = 1e-9);
    // Of two largest elements, the first is the positive one.
    for sign in [1.0, -1.0] {
        let tied = power(rig, &dense([[sign, -sign], [-sign, sign]]), Stop::default())?.vector;
        assert_relative_eq!(tied[..], [FRAC_1_SQRT_2, -FRAC_1_SQRT_2], epsilon = 1e-12);
    }
    assert_relative_eq!(power(rig, &dense([[-3.0]]), Stop::default())?.eigenvalue, -3.0);
    Ok(())
}

fn runs_repeat_bit_for_bit(rig: &Rig) -> Result<()> {
    let (a, stop) = (ragged(rig.size(20_000, 100)), Stop::default());
    let run = || Ok::<_, Error>((solve(rig, &a, stop)?.vector, power(rig, &a, stop)?.vector));
    let first = run()?;
    for _ in 0..rig.size(20, 1) {
        assert!(run()? == first);
    }
    Ok(())
}

fn extreme_scales_do_not_overflow(rig: &Rig) -> Result<()> {
    for factor in [1e-290, 1e290] {
        let a = scaled(&dense([[2.0, 1.0], [1.0, 3.0]]), factor);
        assert_ones(&solve(rig, &a, Stop::default())?, 1e-9);
        let eigenvalue = power(rig, &a, Stop::default())?.eigenvalue;
        assert_relative_eq!(eigenvalue / factor, 2.5 + 1.25f64.sqrt(), max_relative = 1e-9);
    }
    // The largest eigenvalue is past `f64`, and then between two of its numbers.
    let past = unsolved(rig.ops.solver(&dense([[1e308; 2]; 2]))?.power(Stop::default()));
    let tiny = scaled(&dense([[2.0, 1.0], [1.0, 3.0]]), 5e-324);
    let between = unsolved(rig.ops.solver(&tiny)?.power(Stop::default()));
    assert_eq!([past.cause, between.cause], [Cause::NotFinite, Cause::Stagnated]);
    let zero = rig.ops.solver(&dense([[2.0]]))?.solve(&[0.0], Stop::default())?;
    assert_eq!((zero.vector, zero.report.iterations, zero.report.residual), (vec![0.0], 0, 0.0));
    Ok(())
}

fn an_unfit_matrix_is_refused(rig: &Rig) -> Result<()> {
    let (stop, one) = (Stop::default(), dense([[1.0]]));
    let unfit = |outcome| match outcome {
        Err(Error::Unfit(unfit)) => unfit,
        other => panic!("expected a refusal, not {other:?}"),
    };
    assert_eq!(
        unfit(solve(rig, &Matrix::from_entries(2, 3, [])?, stop)),
        Unfit::Shape { rows: 2, columns: 3 }
    );
    assert_eq!(
        unfit(solve(rig, &dense([[1.0, 1.0], [1.0, 0.0]]), stop)),
        Unfit::Diagonal { row: 1, value: 0.0 }
    );
    let lopsided = unfit(solve(rig, &dense([[2.0, 1.0], [0.0, 2.0]]), stop));
    assert!(
        lopsided.to_string().ends_with("(1, 2) is 1, and (2, 1) is 0, counting from 1"),
        "{lopsided}"
    );
    let solver = rig.ops.solver(&one)?;
    assert!(matches!(unfit(solver.solve(&[f64::NAN], stop)), Unfit::RightHandSide { row: 0, .. }));
    assert!(matches!(solver.solve(&[1.0, 2.0], stop), Err(Error::Length { .. })));
    for tolerance in [0.0, -1.0, 1.0, f64::NAN] {
        assert!(matches!(solver.power(stop.tolerance(tolerance)), Err(Error::Tolerance(_))));
    }
    Ok(())
}

/// Row 0 is cut into pieces. A change within rounding passes, and two that would cancel in a plain sum do not.
fn the_first_unfit_entry_is_found_wherever_it_is(rig: &Rig) -> Result<()> {
    let n = rig.size(300_000, 800);
    let (a, last) = (with_hubs(n, &[(0, n)]), n - 1);
    let first_unfit = |added: &[(usize, usize, f64)]| {
        let changed = Matrix::from_entries(n, n, a.entries().chain(added.iter().copied()))?;
        match rig.ops.solver(&changed)?.solve(&vec![0.0; n], Stop::default()) {
            Err(Error::Unfit(Unfit::NotSymmetric { row, column, .. })) => Ok(Some((row, column))),
            Err(Error::Unfit(Unfit::Diagonal { row, .. })) => Ok(Some((row, row))),
            other => other.map(|_| None),
        }
    };
    assert_eq!(first_unfit(&[(0, 5, 1e-12), (7, 9, 0.0)])?, None);
    assert_eq!(first_unfit(&[(last, 0, 0.5), (40, 41, 1.0)])?, Some((0, last)));
    assert_eq!(first_unfit(&[(last, 9, 1.0), (40, last, 1.0)])?, Some((40, last)));
    assert_eq!(first_unfit(&[(3, 4, 1.0), (last, last, -9.0)])?, Some((last, last)));
    Ok(())
}

fn unsolved<T: Debug>(outcome: gridsync::Result<T>) -> Unsolved {
    match outcome {
        Err(Error::Unsolved(unsolved)) => unsolved,
        other => panic!("expected no answer, not {other:?}"),
    }
}

fn cause<T: Debug>(outcome: gridsync::Result<T>) -> Cause {
    unsolved(outcome).cause
}

fn no_answer_is_an_error_with_its_cause(rig: &Rig) -> Result<()> {
    let (stop, a) = (Stop::default().max_iterations(200), ragged(20));
    assert_eq!(cause(solve(rig, &a, stop.max_iterations(2))), Cause::Limit);
    assert_eq!(cause(solve(rig, &a, stop.max_iterations(2000).tolerance(1e-30))), Cause::Stagnated);
    let (indefinite, slight) = (dense([[1.0, 2.0], [2.0, 1.0]]), dense([[1e-200]]));
    assert_eq!(
        cause(rig.ops.solver(&indefinite)?.solve(&[1.0, 0.0], stop)),
        Cause::NotPositiveDefinite
    );
    assert_eq!(cause(rig.ops.solver(&slight)?.solve(&[1e200], stop)), Cause::NotFinite);
    for (a, expected) in [
        (dense([[0.0, 1.0], [1.0, 0.0]]), Cause::NoDominance),
        (dense([[1.0, -1.0], [1.0, 1.0]]), Cause::NoDominance),
        (dense([[0.0, 1.0], [0.0, 0.0]]), Cause::Vanished),
        (dense([[0.0; 2]; 2]), Cause::Vanished),
    ] {
        assert_eq!(cause(power(rig, &a, stop)), expected, "{a:?}");
    }
    Ok(())
}

/// The Laplacian of `width` × `height` points with nothing fixed at the edges, so its rows sum to zero.
fn neumann(width: usize, height: usize, weight: f64) -> Matrix {
    let n = width * height;
    let across = (0..n).filter(|i| (i + 1) % width != 0).map(|i| (i, i + 1));
    let edges = across.chain((width..n).map(|i| (i - width, i)));
    let entries = |(i, j)| [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)];
    Matrix::from_entries(n, n, edges.flat_map(entries)).unwrap()
}

fn a_singular_system_is_solved_or_stops_soon(rig: &Rig) -> Result<()> {
    let side = rig.size(400, 10);
    for (width, height, weight) in [(2, 1, 1.0), (50, 1, 1.0), (side, side, 1.0), (side, side, 0.1)]
    {
        let (a, stop) = (neumann(width, height, weight), Stop::default());
        let (solver, n) = (rig.ops.solver(&a)?, a.rows());
        // With ten times the width in iterations, a failure to notice is `Cause::Limit`.
        let soon = stop.max_iterations(10 * width as u32);
        let x: Vec<f64> = uniform(n, 0.0).collect();
        assert_eq!(cause(solver.solve(&vec![1.0; n], soon)), Cause::Singular, "{width} × {height}");
        assert_eq!(cause(solver.solve(&x, soon)), Cause::Singular, "{width} × {height}");
        assert!(solver.solve(&a.multiply(&x)?, stop)?.report.residual <= 1e-10);
    }
    // A graph with two lone nodes, of which one has its zero stored.
    let lone = [(0, 0, 2.0), (0, 2, -2.0), (2, 0, -2.0), (2, 2, 2.0), (3, 3, 0.0)];
    let solver = rig.ops.solver(&Matrix::from_entries(4, 4, lone)?)?;
    assert_eq!(
        solver.solve(&[4.0, 0.0, -4.0, 0.0], Stop::default())?.vector,
        [1.0, 0.0, -1.0, 0.0]
    );
    assert_eq!(cause(solver.solve(&[4.0, 1.0, -4.0, 0.0], Stop::default())), Cause::Singular);
    let nearly = dense([[1.0, 1e-12 - 1.0], [1e-12 - 1.0, 1.0]]);
    let x = rig.ops.solver(&nearly)?.solve(&[1.0, 1.0], Stop::default().tolerance(1e-3))?.vector;
    assert_relative_eq!(x[..], [1e12; 2], max_relative = 1e-3);
    Ok(())
}

/// An answer, or an error's message without its figures in brackets at the end.
fn outcome(result: gridsync::Result<Vec<f64>>) -> Result<Vec<f64>, String> {
    result.map_err(|error| error.to_string().split(" (after").take(1).collect())
}

fn a_resident_matrix_gives_the_same_outcomes(rig: &Rig) -> Result<()> {
    let (stop, small) =
        (Stop::default().max_iterations(rig.size(2000, 60)), dense([[2.0, 1.0], [1.0, 3.0]]));
    let large = ragged(rig.size(50_000, 40));
    for (a, b) in [
        (&large, uniform(large.rows(), -0.5).collect()),
        (&scaled(&small, 1e290), vec![1e280, 0.0]),
        (&scaled(&small, -1e-290), vec![1.0, 1.0]),
        (&small, vec![0.0, 0.0]),
        (&small, vec![1e308, f64::NEG_INFINITY]),
        (&dense([[2.0, 0.0], [1.0, 3.0]]), vec![1.0, 1.0]),
        (&dense([[1e-200]]), vec![1e200]),
        (&dense([[0.0; 2]; 2]), vec![1.0, 1.0]),
        (&neumann(2, 1, 1.0), vec![1.0, 1.0]),
    ] {
        let mut starts = vec![0; a.rows() + 1];
        a.entries().for_each(|(row, ..)| starts[row + 1] += 1);
        (0..a.rows()).for_each(|row| starts[row + 1] += starts[row]);
        let (columns, values): (Vec<_>, Vec<_>) = a.entries().map(|it| (it.1 as u32, it.2)).unzip();
        let (starts, columns, values) = (
            rig.device.upload(&starts)?,
            rig.device.upload(&columns)?,
            rig.device.upload(&values)?,
        );
        let (on_host, resident) = (
            rig.ops.solver(a)?,
            rig.ops.solver_of_rows(starts.view(..)?, columns.view(..)?, values.view(..)?)?,
        );

        let untouched = vec![7.0; a.rows()];
        let (mut x, mut v) = (rig.device.upload(&untouched)?, rig.device.upload(&untouched)?);
        let solved =
            resident.solve_into(&rig.device.upload(&b)?, None, &mut x, stop, || ()).map(|_| vec![]);
        let powered =
            resident.power_into(&mut v, stop, || ()).map(|(eigenvalue, _)| vec![eigenvalue]);
        for (ours, written, theirs) in [
            (solved, x, on_host.solve(&b, stop).map(|it| it.vector)),
            (powered, v, on_host.power(stop).map(|it| [vec![it.eigenvalue], it.vector].concat())),
        ] {
            match (outcome(ours), outcome(theirs)) {
                (Ok(ours), Ok(theirs)) => {
                    assert_relative_eq!(
                        [ours, written.to_vec()?].concat()[..],
                        theirs[..],
                        epsilon = 1e-300,
                        max_relative = 1e-12
                    )
                }
                (ours, theirs) => {
                    assert_eq!((ours, written.to_vec()?), (theirs, untouched.clone()))
                }
            }
        }
    }
    Ok(())
}

fn disordered_rows_are_refused(rig: &Rig) -> Result<()> {
    for (starts, columns, last, words) in [
        ([0, 1, 3], [0, 1, 1], 1.0, "row 1 (from 0) are out of order"),
        ([0, 2, 3], [1, 0, 1], 1.0, "row 0 (from 0) are out of order"),
        ([0, 4, 3], [0, 0, 1], 1.0, "row 1 (from 0) are out of order"),
        ([1, 2, 3], [0, 0, 1], 1.0, "row 0 (from 0) are out of order"),
        ([0, 1, 2], [0, 0, 1], 1.0, "has 3 elements, and needs 2"),
        ([0, 1, 3], [0, 0, 2], 1.0, "row 1, column 2 (from 0) is outside"),
        ([0, 1, 3], [0, 0, 1], f64::INFINITY, "row 1, column 1 (from 0) is not finite"),
    ] {
        let (columns, values) =
            (rig.device.upload(&columns)?, rig.device.upload(&[1.0, 1.0, last])?);
        let message = rig
            .ops
            .solver_of_rows(
                rig.device.upload(&starts)?.view(..)?,
                columns.view(..)?,
                values.view(..)?,
            )
            .unwrap_err()
            .to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}

/// The values are those of SciPy's `eigvalsh`.
fn real_eigenvalues_match_scipy(rig: &Rig) -> Result<()> {
    for (name, expected) in [
        ("LFAT5", 21452186.66),
        ("karate", 6.725697728),
        ("jagmesh7", 6.844462002),
        ("bcsstk13", 3.114811969e12),
    ] {
        let pair = power(rig, &real(name)?, Stop::default())?;
        assert_relative_eq!(pair.eigenvalue, expected, max_relative = 1e-9);
    }
    Ok(())
}

fn real_iteration_counts_match_scipy(rig: &Rig) -> Result<()> {
    for (name, iterations) in [("LFAT5", 7), ("bcsstk13", 1430)] {
        let solution = solve(rig, &real(name)?, Stop::default())?;
        assert_ones(&solution, 1e-2);
        assert_within_a_tenth(solution.report.iterations, iterations);
    }
    assert!(matches!(solve(rig, &real("karate")?, Stop::default()), Err(Error::Unfit(_))));
    assert_eq!(cause(solve(rig, &real("jagmesh7")?, Stop::default())), Cause::NotPositiveDefinite);
    Ok(())
}
