//! Ctrl-C and the other signals that end a program: stops the kernel, and removes unfinished output.

use crate::note::note;
use anyhow::{Context, Result};
use gridsync::Device;
use signal_hook::{consts::signal::*, iterator::Signals, low_level::emulate_default_handler};
use std::{
    ffi::c_int,
    fs, mem,
    path::PathBuf,
    process, ptr,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

pub struct Cleanup {
    device: Option<Device>,
    /// An output file that is not complete.
    pub unfinished: Option<PathBuf>,
}

static CLEANUP: Mutex<Cleanup> = Mutex::new(Cleanup { device: None, unfinished: None });

/// Holds off the handler. Once the handler has begun, this never returns.
pub fn cleanup() -> MutexGuard<'static, Cleanup> {
    CLEANUP.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn install() -> Result<()> {
    // One that the caller has us ignore, as `nohup` does, stays ignored.
    let others = [SIGHUP, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
    let heeded = others.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGINT]);
    let mut signals = Signals::new(heeded).context("cannot handle signals")?;
    // Once SIGXFSZ is caught, the write that passed the size limit fails, and reports that itself.
    thread::spawn(move || signals.forever().find(|&signal| signal != SIGXFSZ).map(end));
    Ok(())
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the present one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

fn end(signal: c_int) {
    let cleanup = cleanup();
    if let Some(path) = &cleanup.unfinished {
        fs::remove_file(path).ok();
    }
    if let Some(device) = &cleanup.device {
        device.cancel();
    }
    if signal == SIGINT {
        note("\ngridsync: interrupted");
    } else {
        emulate_default_handler(signal).ok();
    }
    process::exit(128 + signal);
}

/// For a process that must end at once. It does not wait for the lock, which this very thread may hold.
pub fn remove_unfinished() {
    if let Some(path) = CLEANUP.try_lock().as_ref().ok().and_then(|it| it.unfinished.as_ref()) {
        fs::remove_file(path).ok();
    }
}

pub fn cancel_on_interrupt(device: &Device) {
    cleanup().device = Some(device.clone());
}

/// Leaves the last word to the handler, if an error is only its cancellation.
pub fn yield_if_interrupted() {
    drop(cleanup());
}
