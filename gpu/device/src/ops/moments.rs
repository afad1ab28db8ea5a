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
        if a.count == 0.0 || b.count == 0.0 {
            return if a.count == 0.0 { b } else { a };
        }
        let count = a.count + b.count;
        let (gap, share) = (b.mean - a.mean, b.count / count);
        Moments {
            count,
            mean: fma(gap, share, a.mean),
            spread: fma(gap * gap, a.count * share, a.spread + b.spread),
        }
    }

    fn neutral(self) -> Option<Moments> {
        Some(Moments::default())
    }

    fn finish(self, value: Moments) -> Moments {
        Moments { mean: value.mean.canonical(), spread: value.spread.canonical(), ..value }
    }
}
