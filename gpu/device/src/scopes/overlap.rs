//! Launches that overlap in a stream, by *programmatic dependent launch*.
//!
//! With `Launcher::overlapping`, a kernel's blocks may start while the kernel before it still runs, which hides
//! the time that a launch takes. Two calls control this. Before sm_90, and in any other launch, they do nothing.

use crate::instr;

/// Lets the next launch in the stream start, once every block of this one has called it or ended. That launch
/// still waits for this one's end before it touches memory, so the top of a kernel is a good place. Any thread
/// calls it alone.
#[cfg_attr(gpu, inline(always))]
pub fn let_next_launch_start() {
    instr::release_next_launch();
}

/// Waits until the previous launch in the stream has ended, and sees what it wrote. Any thread calls it alone.
///
/// Every kernel does this before it touches memory, unless it is a `#[kernel(waits_itself)]`. The author of such a kernel also
/// promises that each thread calls this before it ends, and before it touches a buffer that an earlier launch
/// may write, or writes one that such a launch may read. Until then it can load weights, say.
#[cfg_attr(gpu, inline(always))]
pub fn wait_for_previous_launch() {
    instr::await_previous_launch();
}
