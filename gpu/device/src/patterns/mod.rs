//! The top floor: protocols built from the scopes below.

pub(crate) mod last_block;
pub(crate) mod pipeline;
pub(crate) mod tasks;
