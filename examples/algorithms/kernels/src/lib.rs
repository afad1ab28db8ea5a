#![no_std]

pub mod bfs;
pub mod jacobi;
pub mod quantize;
