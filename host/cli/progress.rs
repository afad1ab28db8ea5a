//! A progress bar for a long kernel, on a terminal.

use gridsync::Device;
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

/// Runs `work`, whose kernel makes at most `waits` waits across blocks. A bar appears if it takes
/// more than a moment.
pub fn watch<R>(device: &Device, waits: u64, work: impl FnOnce() -> R) -> R {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (mut bar, mut last) = (None, 0);
            while ended.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                let (bar, now) = (bar.get_or_insert_with(|| new_bar(waits)), device.progress());
                // The count wraps, and is zero again once the kernel has ended.
                if now != 0 {
                    bar.inc(now.wrapping_sub(last).into());
                    last = now;
                }
                bar.tick();
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _running = running;
        work()
    })
}

pub fn new_bar(len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {elapsed}, {eta} left");
    ProgressBar::new(len).with_style(style.expect("the template is valid"))
}
