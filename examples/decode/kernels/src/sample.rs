//! The choice of a token, as the highest of one score for each.

use bytemuck::{Pod, Zeroable};
use gridsync_device::math::ln;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Sampling {
    /// The halves of the seed, the low one first.
    pub seed: [u32; 2],
    /// Zero takes the likeliest token.
    pub temperature: f32,
}

impl Sampling {
    /// With this noise, the highest score falls to each token as often as the softmax of the logits says.
    #[inline(always)]
    pub(crate) fn score(self, logit: f32, position: u32, token: u32) -> f32 {
        if self.temperature == 0.0 {
            return logit;
        }
        logit / self.temperature + gumbel(bytemuck::cast(self.seed), position, token)
    }
}

/// A draw from the standard Gumbel distribution, which depends on these three numbers alone.
#[inline(always)]
pub fn gumbel(seed: u64, position: u32, token: u32) -> f32 {
    let stir = |mut bits: u64| {
        for _ in 0..2 {
            bits = (bits ^ bits >> 32).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
        bits ^ bits >> 32
    };
    let bits = stir(stir(seed) ^ (u64::from(position) << 32 | u64::from(token)));
    // An odd multiple of 2⁻²⁴, so neither 0 nor 1.
    let uniform = ((bits >> 40) as u32 | 1) as f32 / (1 << 24) as f32;
    -ln(-ln(uniform))
}
