//! What each instruction does to the state of a launch.

mod access;
mod agree;
mod async_copy;
mod atomic;
mod barrier;
mod block;
mod bulk;
mod calls;
mod channels;
mod claims;
mod cluster;
mod gathers;
mod locate;
mod mbarrier;
mod named;
mod overlap;
mod passed;
mod polls;
mod races;
mod seats;
mod shared;
mod shares;
mod state;
mod thread;
mod waiting;
mod warp;

pub(crate) use locate::is_atomic;
pub(crate) use shared::MOST_STATIC;
pub(crate) use state::{FirstLooks, Rules, Staleness, State};
pub(crate) use thread::Status;
pub(crate) use warp::lanes;
