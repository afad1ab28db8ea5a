//! A model's sizes, and those that are fixed when the kernel is compiled.

use bytemuck::{Pod, Zeroable};

/// A model's sizes. `hidden` and `intermediate` are multiples of 4, and `head_dim` is a power of two from 8.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Shape {
    pub hidden: u32,
    pub intermediate: u32,
    pub layers: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_dim: u32,
    pub vocabulary: u32,
    /// The positions in the cache.
    pub positions: u32,
    /// For attention, the blocks form this many teams, each with an equal run of the heads.
    pub teams: u32,
    pub norm_epsilon: f32,
    /// One over the root of `head_dim`.
    pub score_scale: f32,
}

impl Shape {
    /// The elements in the queries, the keys and the values together.
    #[inline(always)]
    pub fn qkv_len(self) -> usize {
        ((self.heads + 2 * self.kv_heads) * self.head_dim) as usize
    }

    /// Those that matter to the code's speed.
    pub fn sizes(self) -> [u32; 6] {
        [self.hidden, self.intermediate, self.heads, self.kv_heads, self.head_dim, self.teams]
    }

    #[inline(always)]
    pub(crate) fn with_sizes(mut self, sizes: [u32; 6]) -> Self {
        [self.hidden, self.intermediate, self.heads, self.kv_heads, self.head_dim, self.teams] =
            sizes;
        self
    }
}

/// The [`Shape::sizes`] that the kernel's faster form is compiled for: those in the variable `DECODE_SIZES`, or
/// else the default model's.
pub const FIXED_SIZES: [u32; 6] = parse(match option_env!("DECODE_SIZES") {
    Some(text) => text,
    None => "576,1536,9,3,64,9",
});

const fn parse(text: &str) -> [u32; 6] {
    let (mut sizes, mut count, mut rest) = ([0; 6], 0, text.as_bytes());
    while let [first, after @ ..] = rest {
        match first {
            b',' if count < 5 => count += 1,
            b'0'..=b'9' => sizes[count] = 10 * sizes[count] + (*first - b'0') as u32,
            _ => break,
        }
        rest = after;
    }
    assert!(rest.is_empty() && sizes[5] > 0, "DECODE_SIZES is six numbers, with commas between");
    sizes
}
