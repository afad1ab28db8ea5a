//! A card or a simulator, and the memory that its kernels share.

pub mod backend;
pub(crate) mod handle;
pub(crate) mod info;
pub(crate) mod workspace;
