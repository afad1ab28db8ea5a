//! From a loaded kernel to work on a stream.

pub(crate) mod call;
pub(crate) mod launcher;
pub(crate) mod pending;
pub(crate) mod work;
