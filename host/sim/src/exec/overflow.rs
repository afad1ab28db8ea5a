//! Turns a thread's stack overflow into a report.
//!
//! Rust touches each page of a large frame in turn, so a thread that overflows faults on its guard
//! page. The handler runs on a stack of its own, and leaves by switching to the scheduler, as
//! `siglongjmp` would. Only kernel code can be cut short so: the simulator checks for room before it
//! serves an instruction. Any other fault goes to the handler that was there before.

use super::{
    signals,
    switch::{Pause, Switch},
};
use libc::{c_int, c_void, siginfo_t};
use std::{cell::Cell, marker::PhantomData, mem, ptr, sync::OnceLock};

/// macOS raises the second.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
/// The largest page of any host.
const GUARD: usize = 64 << 10;
const HANDLER_STACK: usize = 64 << 10;

static EARLIER: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

thread_local! {
    static SWITCH: Cell<*const Switch> = const { Cell::new(ptr::null()) };
}

/// While it lives, overflows of the stacks that `switch` runs are caught on this OS thread.
pub(super) struct Catcher<'a> {
    outer: *const Switch,
    /// The handler's stack, if the OS thread had none. Rust's own threads have one.
    stack: Option<Vec<u8>>,
    switch: PhantomData<&'a Switch>,
}

impl<'a> Catcher<'a> {
    pub(super) fn new(switch: &'a Switch) -> Self {
        EARLIER.get_or_init(|| SIGNALS.map(|signal| signals::install(signal, handle)));
        // SAFETY: all zeros is a `stack_t`, which the call fills in.
        let lacks_stack = unsafe {
            let mut current: libc::stack_t = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut current);
            current.ss_flags & libc::SS_DISABLE != 0
        };
        let mut stack = lacks_stack.then(|| Vec::with_capacity(HANDLER_STACK));
        if let Some(stack) = &mut stack {
            set_stack(stack, 0);
        }
        Self { outer: SWITCH.replace(switch), stack, switch: PhantomData }
    }
}

impl Drop for Catcher<'_> {
    fn drop(&mut self) {
        SWITCH.set(self.outer);
        if let Some(stack) = &mut self.stack {
            set_stack(stack, libc::SS_DISABLE);
        }
    }
}

fn set_stack(stack: &mut Vec<u8>, ss_flags: c_int) {
    let (ss_sp, ss_size) = (stack.as_mut_ptr().cast(), stack.capacity());
    // SAFETY: the `Catcher` owns the memory, and disables it before it is freed.
    unsafe { libc::sigaltstack(&libc::stack_t { ss_sp, ss_flags, ss_size }, ptr::null_mut()) };
}

/// # Safety
/// The OS calls it, for one of [`SIGNALS`].
unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the OS passes a valid `info`, and a `Catcher` borrows the switch while it is set.
    let (address, switch) = unsafe { ((*info).si_addr() as usize, SWITCH.get().as_ref()) };
    if let Some(switch) = switch
        && switch.limit.get() != 0
        && address.wrapping_sub(switch.limit.get()) < GUARD
    {
        switch.stop(Pause::Overflow);
    }
    let Some(earlier) = EARLIER.get() else { return };
    let earlier = &earlier[usize::from(signal == SIGNALS[1])];
    // SAFETY: the action was installed for this signal.
    unsafe {
        if !signals::pass_on(earlier, signal, info, context) {
            libc::sigaction(signal, earlier, ptr::null_mut());
            libc::raise(signal);
        }
    }
}
