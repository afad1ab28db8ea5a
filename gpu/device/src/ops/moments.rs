//! Mean and variance in one reduction.

use super::{Operator, Sum, math::fma, scalar::Bits};
use bytemuck::{Pod, Zeroable};

/// The count, mean and variance of some samples. [`Sum`] merges two sets by the pairwise update of
/// Chan, Golub and LeVeque, which stays accurate when the mean is far larger than the spread.
///
/// The default is the empty set.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
}

// SAFETY: three `f64` in `repr(C)`.
unsafe impl Zeroable for Moments {}
// SAFETY: as above.
unsafe impl Pod for Moments {}

#[gridsync_macros::inlined]
impl Moments {
    /// The set of one sample.
    pub fn of(sample: f64) -> Self {
        Self { count: 1.0, mean: sample, spread: 0.0 }
    }

    /// The number of samples.
    pub fn count(self) -> u64 {
        self.count as u64
    }

    /// Their mean, or zero if there are none.
    pub fn mean(self) -> f64 {
        self.mean
    }

    /// Their mean squared distance from the mean, or NaN if there are none.
    pub fn variance(self) -> f64 {
        self.spread / self.count
    }
}

/// Adds samples, with one division for them all.
impl Extend<f64> for Moments {
    #[inline(always)]
    fn extend<I: IntoIterator<Item = f64>>(&mut self, samples: I) {
        let mut samples = samples.into_iter();
        let Some(first) = samples.next() else { return };
        // Measured from the first sample, the squares do not swamp the spread.
        let (mut count, mut sum, mut squares) = (1.0, 0.0, 0.0);
        for offset in samples.map(|sample| sample - first) {
            (count, sum, squares) = (count + 1.0, sum + offset, fma(offset, offset, squares));
        }
        let shift = sum / count;
        *self = Sum
            .combine(*self, Self { count, mean: first + shift, spread: fma(-shift, sum, squares) });
    }
}

#[gridsync_macros::inlined]
impl Operator<Moments> for Sum {
    fn combine(self, a: Moments, b: Moments) -> Moments {
        // No branches, so that one merge's share is worked out during the last.
        let count = a.count + b.count;
        let (gap, share) = (b.mean - a.mean, share_of(b.count, count));
        let (mean, spread) =
            (fma(gap, share, a.mean), fma(gap * gap, a.count * share, a.spread + b.spread));
        let (alone, is_alone) =
            (if a.count == 0.0 { b } else { a }, (a.count == 0.0) | (b.count == 0.0));
        Moments {
            count,
            mean: if is_alone { alone.mean } else { mean },
            spread: if is_alone { alone.spread } else { spread },
        }
    }

    fn neutral(self) -> Option<Moments> {
        Some(Moments::default())
    }

    fn finish(self, value: Moments) -> Moments {
        Moments { mean: value.mean.canonical(), spread: value.spread.canonical(), ..value }
    }
}

/// `part / whole` for two counts, by Newton's method. A card's division branches on operands that counts never are.
#[inline(always)]
fn share_of(part: f64, whole: f64) -> f64 {
    // Within 6% of the reciprocal. Each step cubes the error.
    let mut reciprocal = f64::from_bits(0x7fde_6238_0000_0000u64.wrapping_sub(whole.to_bits()));
    for _ in 0..2 {
        let error = fma(-whole, reciprocal, 1.0);
        reciprocal = fma(fma(error, error, error), reciprocal, reciprocal);
    }
    let rough = part * reciprocal;
    fma(fma(-whole, rough, part), reciprocal, rough)
}

#[cfg(test)]
mod tests {
    use super::share_of;

    #[test]
    fn a_share_is_the_quotient() {
        let counts = || {
            (0..53).flat_map(|log| [1, 3, 7, 1001].map(|odd| ((1u64 << log) / odd + odd) as f64))
        };
        for (part, rest) in counts().flat_map(|part| counts().map(move |rest| (part, rest))) {
            let whole = part + rest;
            assert!(
                share_of(part, whole).to_bits().abs_diff((part / whole).to_bits()) <= 1,
                "{part} of {whole}"
            );
            assert_eq!(share_of(part, 2.0 * part), 0.5);
        }
    }
}
