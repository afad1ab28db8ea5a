//! Prints the report of a failed launch that gridsync does not wait for.
//!
//! Such a launch traps, and the error that another library then gets says nothing of the cause. So a thread looks at
//! the mailboxes of the devices that have made such launches, and the kernel holds its trap back until that thread
//! has printed the report. It ends with the last of those devices.

use crate::failure::mailbox::MappedMailbox;
use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// The time between two looks.
const PERIOD: Duration = Duration::from_millis(50);
/// The time that blocks get to note which wait they gave up.
const WIND_DOWN: Duration = Duration::from_millis(20);

struct Watched {
    mailboxes: Vec<Arc<MappedMailbox>>,
    has_thread: bool,
}

fn watched() -> MutexGuard<'static, Watched> {
    static WATCHED: Mutex<Watched> =
        Mutex::new(Watched { mailboxes: Vec::new(), has_thread: false });
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, a mailbox's reports are printed.
pub(crate) struct Printer(Arc<MappedMailbox>);

impl Printer {
    pub(crate) fn new(mailbox: &Arc<MappedMailbox>) -> Self {
        let mut watched = watched();
        watched.mailboxes.push(mailbox.clone());
        if !watched.has_thread {
            // With no thread, a kernel still traps, a little later.
            let spawned = thread::Builder::new().name("gridsync-reports".into()).spawn(watch);
            watched.has_thread = spawned.is_ok();
        }
        Self(mailbox.clone())
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        watched().mailboxes.retain(|mailbox| !Arc::ptr_eq(mailbox, &self.0));
    }
}

fn watch() {
    loop {
        thread::sleep(PERIOD);
        let mut watched = watched();
        if watched.mailboxes.is_empty() {
            watched.has_thread = false;
            return;
        }
        for mailbox in watched.mailboxes.iter().filter(|mailbox| mailbox.awaits_printing()) {
            thread::sleep(WIND_DOWN);
            let line = format!(
                "gridsync: {}. Nothing was waiting for the launch, so it traps, and this process \
                 cannot use the card again\n",
                mailbox.report()
            );
            // The trap is an error even if this is lost.
            io::stderr().write_all(line.as_bytes()).ok();
            mailbox.note_printed();
        }
    }
}
