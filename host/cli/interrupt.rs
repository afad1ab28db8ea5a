//! Ctrl-C: stops the kernel, removes unfinished output, and ends the program.

use anyhow::{Context, Result};
use gridsync::Device;
use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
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
    let handler = || {
        let cleanup = cleanup();
        if let Some(device) = &cleanup.device {
            device.cancel();
        }
        if let Some(path) = &cleanup.unfinished {
            std::fs::remove_file(path).ok();
        }
        eprintln!("\ngridsync: interrupted");
        std::process::exit(130);
    };
    ctrlc::set_handler(handler).context("cannot handle Ctrl-C")
}

pub fn cancel_on_interrupt(device: &Device) {
    cleanup().device = Some(device.clone());
}

/// Leaves the last word to the handler, if an error is only its cancellation.
pub fn yield_if_interrupted() {
    drop(cleanup());
}
