//! Stops a thread that runs on without a step, and so would never give the scheduler a turn.
//!
//! A timer on the OS thread's own processor time raises `SIGURG`, so neither a busy machine nor a
//! debugger's pause counts. Once the simulator has heard nothing for long enough, the handler leaves by
//! switching to the scheduler, as the one for a [stack overflow](super::overflow) does. That cuts only
//! kernel code short: whatever else runs on a thread's stack begins with a sign of life, and is brief.

use super::switch::Switch;

#[cfg(target_os = "linux")]
pub(super) use linux::Watchdog;

/// Other systems have no such timer.
#[cfg(not(target_os = "linux"))]
pub(super) struct Watchdog;

#[cfg(not(target_os = "linux"))]
impl Watchdog {
    pub(super) fn new(_: &Switch, _: u64) -> Option<Self> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::Switch;
    use crate::exec::{signals, switch::Pause};
    use libc::{c_int, c_void, siginfo_t};
    use std::{
        cell::Cell,
        marker::PhantomData,
        mem, ptr,
        sync::{OnceLock, atomic::Ordering::Relaxed},
    };

    const TICKS_A_SECOND: u64 = 4;

    static EARLIER: OnceLock<libc::sigaction> = OnceLock::new();

    thread_local! {
        /// The switch that is watched, and the ticks of silence that it is allowed.
        static WATCHED: Cell<(*const Switch, u64)> = const { Cell::new((ptr::null(), 0)) };
    }

    /// Tells this module's signals from the program's own.
    fn mark() -> *mut c_void {
        (&raw const EARLIER).cast_mut().cast()
    }

    /// While it lives, the threads that a switch runs on this OS thread are watched.
    pub(crate) struct Watchdog<'a> {
        timer: libc::timer_t,
        outer: (*const Switch, u64),
        switch: PhantomData<&'a Switch>,
    }

    impl<'a> Watchdog<'a> {
        /// `None` if the system refuses a timer.
        pub(in crate::exec) fn new(switch: &'a Switch, seconds: u64) -> Option<Self> {
            EARLIER.get_or_init(|| signals::install(libc::SIGURG, handle));
            let mut timer = ptr::null_mut();
            // SAFETY: all zeros is a `sigevent` and an `itimerspec`. The first call writes one timer, which
            // the second starts.
            unsafe {
                let (mut event, mut times): (libc::sigevent, libc::itimerspec) = mem::zeroed();
                (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGURG);
                event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
                event.sigev_value.sival_ptr = mark();
                if libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) != 0 {
                    return None;
                }
                times.it_interval.tv_nsec = (1_000_000_000 / TICKS_A_SECOND) as _;
                times.it_value = times.it_interval;
                libc::timer_settime(timer, 0, &times, ptr::null_mut());
            }
            let outer = WATCHED.replace((switch, seconds.saturating_mul(TICKS_A_SECOND)));
            Some(Self { timer, outer, switch: PhantomData })
        }
    }

    impl Drop for Watchdog<'_> {
        fn drop(&mut self) {
            // SAFETY: the timer is owned.
            unsafe { libc::timer_delete(self.timer) };
            WATCHED.set(self.outer);
        }
    }

    /// # Safety
    /// The OS calls it, for `SIGURG`.
    unsafe extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the OS passes a valid `info`, which has a value if a timer raised it.
        if unsafe { (*info).si_code != libc::SI_TIMER || (*info).si_value().sival_ptr != mark() } {
            // By default this signal is ignored.
            if let Some(earlier) = EARLIER.get() {
                // SAFETY: the action was installed for this signal.
                unsafe { signals::pass_on(earlier, signal, info, context) };
            }
            return;
        }
        let (switch, allowed) = WATCHED.get();
        // SAFETY: a `Watchdog` borrows the switch while it is set.
        if let Some(switch) = unsafe { switch.as_ref() }
            && switch.silence.fetch_add(1, Relaxed) >= allowed
            && switch.limit.get() != 0
        {
            switch.stop(Pause::Silent);
        }
    }
}
