//! Numbers that look random, and are the same on every run.

/// Mixes two numbers into one of 24 bits.
pub fn hash(a: u32, b: u32) -> u32 {
    let x = (a ^ b.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    (x ^ x >> 15).wrapping_mul(0xc2b2_ae35) >> 8
}
