//! Lets Ctrl-C end work that blocks.

use gridsync_launch::Device;
use std::{panic, sync::mpsc, thread, time::Duration};

/// How long a wait goes without asking whether it is interrupted.
pub const PATIENCE: Duration = Duration::from_millis(20);

/// Runs `work` on another thread, as Python handles signals on its main one alone. Once `interrupted` gives
/// true, the devices are cancelled until the work has ended. Wait for them again to clear a late cancellation.
pub fn interruptible<R: Send>(
    devices: &[&Device],
    mut interrupted: impl FnMut() -> bool,
    work: impl FnOnce() -> R + Send,
) -> R {
    let (alive, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let _alive = alive;
            work()
        });
        let mut cancelling = false;
        while ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            cancelling = cancelling || interrupted();
            if cancelling {
                devices.iter().for_each(|device| device.cancel());
            }
        }
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
