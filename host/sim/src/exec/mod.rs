//! Runs launches: their threads, and the order in which those take turns.

mod backend;
mod card;
mod deadlock;
mod explore;
mod machine;
mod overflow;
mod run;
mod schedule;
mod settings;
mod signals;
mod simulator;
mod stacks;
mod switch;
mod watchdog;

pub use card::{Card, UnknownCard};
pub use explore::Failure;
pub use simulator::Simulator;
