#![no_std]

pub mod bfs;
pub mod gru;
pub mod jacobi;
pub mod kmeans;
pub mod quantize;
