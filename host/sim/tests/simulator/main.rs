//! Kernels with one planted bug each, and correct kernels that are easy to accuse. A comment
//! `// @name` marks a line that a test expects in a report.

mod cards;
mod channels;
mod hangs;
mod litmus;
mod mbarriers;
mod mismatch;
mod overlap;
mod patterns;
mod races;
mod replay;
mod resources;
mod rig;
mod scopes;
mod shares;
mod stale;
mod unwritten;
mod vectors;
mod wide;
