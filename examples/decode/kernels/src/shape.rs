//! A model's sizes.

use bytemuck::{Pod, Zeroable};

/// A model's sizes. The weights are padded with zeros, so that every head has 64 elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Shape {
    pub hidden: u32,
    pub intermediate: u32,
    pub layers: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub vocabulary: u32,
    /// The positions in the cache.
    pub positions: u32,
    pub norm_epsilon: f32,
    /// What a query is multiplied by, so that two to the power of a score is its weight.
    pub score_scale: f32,
    /// No term of the residual may be larger.
    pub bound: f32,
}

impl Shape {
    /// The *strips* of the residual, which have 64 elements each.
    pub fn strips(self) -> u32 {
        self.hidden.div_ceil(64)
    }

    /// The heads of the queries, then of the keys, and then of the values.
    pub(crate) fn projected_heads(self) -> u32 {
        self.heads + 2 * self.kv_heads
    }

    /// Those that matter to the code's speed, and that it is compiled for.
    pub fn sizes(self) -> [u32; 4] {
        [self.hidden, self.intermediate, self.heads, self.kv_heads]
    }

    pub(crate) fn with_sizes(mut self, sizes: [u32; 4]) -> Self {
        [self.hidden, self.intermediate, self.heads, self.kv_heads] = sizes;
        self
    }
}
