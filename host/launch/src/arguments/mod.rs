//! A launch's arguments: which values fit which parameters, and the checks of their memory.

pub(crate) mod ownership;
pub(crate) mod region;
pub(crate) mod tracked;
pub(crate) mod typed;
pub(crate) mod untyped;
