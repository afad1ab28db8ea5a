//! Handlers of the OS's signals, which share them with whoever had them before.

use libc::{c_int, c_void, siginfo_t};
use std::mem;

pub(super) type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// Gives the earlier action.
pub(super) fn install(signal: c_int, handler: Handler) -> libc::sigaction {
    // SAFETY: all zeros is a `sigaction` that blocks nothing, and the handler has the type that
    // `SA_SIGINFO` calls for.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, _) = (mem::zeroed(), mem::zeroed());
        action.sa_sigaction = handler as usize;
        // Not deferred, as a handler that does not return would leave the signal blocked.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_RESTART;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

/// Calls the handler of an `earlier` action, and tells whether it has one.
///
/// # Safety
/// The action was installed for this signal, and the rest is what the OS passed with it.
pub(super) unsafe fn pass_on(
    earlier: &libc::sigaction,
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) -> bool {
    // SAFETY: the caller's contract, and the action's flag tells its handler's type.
    unsafe {
        match earlier.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => return false,
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, Handler>(handler)(signal, info, context)
            }
            handler => mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
    true
}
