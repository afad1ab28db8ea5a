//! The top floor: protocols built from the scopes below.

pub(crate) mod pipeline;
