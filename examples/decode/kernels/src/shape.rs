//! A model's sizes.

use bytemuck::{Pod, Zeroable};

/// A model's sizes. `hidden` and `intermediate` are multiples of 8, and `head_dim` is a power of two from 8.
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

    /// The elements in one key head's queries, key and value, which lie together.
    #[inline(always)]
    pub(crate) fn group_len(self) -> u32 {
        (self.heads / self.kv_heads + 2) * self.head_dim
    }

    #[inline(always)]
    pub(crate) fn kv_head_of(self, head: u32) -> u32 {
        head / (self.heads / self.kv_heads)
    }

    /// Where a head's query, key and value start among all the queries, keys and values.
    #[inline(always)]
    pub(crate) fn rows_of(self, head: u32) -> [u32; 3] {
        let (kv_head, head_dim) = (self.kv_head_of(head), self.head_dim);
        let end = (kv_head + 1) * self.group_len();
        [(head + 2 * kv_head) * head_dim, end - 2 * head_dim, end - head_dim]
    }

    /// Those that matter to the code's speed, and that it is compiled for.
    pub fn sizes(self) -> [u32; 5] {
        [self.hidden, self.intermediate, self.heads, self.kv_heads, self.head_dim]
    }

    #[inline(always)]
    pub(crate) fn with_sizes(mut self, sizes: [u32; 5]) -> Self {
        [self.hidden, self.intermediate, self.heads, self.kv_heads, self.head_dim] = sizes;
        self
    }
}
