//! Jobs as a CUDA programmer first wrote them from the manual, before reading any machine code. They stay
//! untuned: where one is slow, the builder or the library is at fault.

#![no_std]
#![allow(
    clippy::needless_range_loop,
    clippy::excessive_precision,
    clippy::missing_safety_doc,
    reason = "first drafts"
)]

pub mod attention;
#[path = "../../../examples/algorithms/kernels/src/heat.rs"]
pub mod channel;
pub mod gru;
pub mod heat;
pub mod nbody;
pub mod sort;

use gridsync_device::Warp;

/// For sm_75 and sm_90.
#[cfg(feature = "ptx")]
pub static PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-jobs");

/// Sums each of `N` values over the warp. Lane `l` gets the sum of element `l / (32 / N)`.
pub fn fold_lanes<const N: usize>(warp: Warp, mut v: [f32; N]) -> f32 {
    let lane = warp.lane();
    for step in 0..5 {
        let (bit, half) = (16 >> step, N >> (step + 1));
        if half == 0 {
            v[0] += warp.shuffle(v[0], lane ^ bit);
        }
        for i in 0..half {
            let (keep, give) =
                if lane & bit == 0 { (v[i], v[i + half]) } else { (v[i + half], v[i]) };
            v[i] = keep + warp.shuffle(give, lane ^ bit);
        }
    }
    v[0]
}
