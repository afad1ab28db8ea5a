//! Memory to pass to kernels.

pub(crate) mod buffer;
pub(crate) mod view;
