//! The operations on the CPU, in `f64`, to check results against.

use crate::Element;

/// The running sums, by Neumaier's compensated addition.
fn running_sums(values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    values.scan((0f64, 0f64), |(sum, lost), value| {
        let next = *sum + value;
        *lost +=
            if sum.abs() >= value.abs() { (*sum - next) + value } else { (value - next) + *sum };
        *sum = next;
        Some(if next.is_finite() { next + *lost } else { next })
    })
}

pub(crate) fn sum(values: impl Iterator<Item = f64>) -> f64 {
    running_sums(values).last().unwrap_or(0.0)
}

fn widen<T: Element>(values: &[T]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| value.into())
}

/// The maximum, which is NaN if any value is.
fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |a, &b| if a.is_nan() || a > b { a } else { b })
}

/// The mean of `x`.
pub fn mean<T: Element>(x: &[T]) -> f64 {
    sum(widen(x)) / x.len() as f64
}

/// What [`Ops::center`](crate::Ops::center) computes.
pub fn center<T: Element>(x: &[T]) -> Vec<f64> {
    let mean = mean(x);
    widen(x).map(|value| value - mean).collect()
}

/// What [`Ops::normalize`](crate::Ops::normalize) computes.
pub fn normalize<T: Element>(x: &[T]) -> Vec<f64> {
    let centred = center(x);
    let deviation = (sum(centred.iter().map(|value| value * value)) / x.len() as f64).sqrt();
    centred.iter().map(|value| value / deviation).collect()
}

/// What [`Ops::rescale`](crate::Ops::rescale) computes.
pub fn rescale<T: Element>(x: &[T], iterations: u64) -> Vec<f64> {
    let mut a: Vec<f64> = widen(x).collect();
    for _ in 0..iterations {
        let (largest, mut changed) = (largest(&a), false);
        for value in &mut a {
            let next = *value / largest * 0.75 + 0.5;
            changed |= next.to_bits() != value.to_bits();
            *value = next;
        }
        if !changed {
            break;
        }
    }
    a
}

/// What [`Ops::softmax`](crate::Ops::softmax) computes.
pub fn softmax<T: Element>(x: &[T], width: usize) -> Vec<f64> {
    let mut y: Vec<f64> = widen(x).collect();
    for row in y.chunks_mut(width.max(1)) {
        let largest = largest(row);
        row.iter_mut().for_each(|value| *value = (*value - largest).exp());
        let total = sum(row.iter().copied());
        row.iter_mut().for_each(|value| *value /= total);
    }
    y
}

/// What [`Ops::cumsum`](crate::Ops::cumsum) computes for floats.
pub fn cumsum<T: Element>(x: &[T]) -> Vec<f64> {
    running_sums(widen(x)).collect()
}

/// The index of the first element of `actual` that is not within `tolerance` of `expected`, both
/// absolutely and relatively, or at which one of them ends. NaN matches NaN.
pub fn first_mismatch<T: Element>(actual: &[T], expected: &[f64], tolerance: f64) -> Option<usize> {
    let close = |(a, &e): (f64, &f64)| {
        approx::relative_eq!(a, e, epsilon = tolerance, max_relative = tolerance)
            || (a.is_nan() && e.is_nan())
    };
    let short = (actual.len() != expected.len()).then(|| actual.len().min(expected.len()));
    widen(actual).zip(expected).position(|pair| !close(pair)).or(short)
}
