//! Errors, and how a kernel that fails tells the host.

pub(crate) mod error;
pub(crate) mod mailbox;
pub(crate) mod printer;
pub(crate) mod report;
