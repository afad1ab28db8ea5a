#![no_std]
#![allow(clippy::needless_range_loop, reason = "an index often serves several arrays")]

pub mod bfs;
pub mod gru;
pub mod heat;
pub mod jacobi;
pub mod kmeans;
pub mod normalize;
pub mod quantize;
