//! A thread's position, its clocks, and its ways to wait and to end.

use crate::instr::{Collective, Meet, Register};
use core::arch::asm;

/// Reads a special register.
#[inline(always)]
pub(crate) fn register(register: Register) -> u32 {
    let value;
    macro_rules! read {
        ($name:expr) => {
            asm!(concat!("mov.u32 {}, %", $name, ";"), out(reg32) value,
                options(pure, nomem, nostack))
        };
        ($name:literal, $axis:expr) => {
            match $axis {
                0 => read!(concat!($name, ".x")),
                1 => read!(concat!($name, ".y")),
                _ => read!(concat!($name, ".z")),
            }
        };
    }
    // SAFETY: these registers are constant for a thread.
    unsafe {
        match register {
            Register::Thread(axis) => read!("tid", axis),
            Register::Threads(axis) => read!("ntid", axis),
            Register::Block(axis) => read!("ctaid", axis),
            Register::Blocks(axis) => read!("nctaid", axis),
            Register::ClusterRank => read!("cluster_ctarank"),
            Register::ClusterBlocks => read!("cluster_nctarank"),
            Register::DynamicSharedBytes => read!("dynamic_smem_size"),
        }
    }
    value
}

/// The multiprocessor's cycle count, which wraps.
#[inline(always)]
pub(crate) fn cycles() -> u32 {
    let value;
    // SAFETY: reads a register.
    unsafe { asm!("mov.u32 {}, %clock;", out(reg32) value, options(nostack)) };
    value
}

/// Spins until `count` cycles have passed since [`cycles`] gave `since`.
#[inline(always)]
pub(crate) fn idle(since: u32, count: u32) {
    while cycles().wrapping_sub(since) < count {}
}

/// The card's wall clock. Slow to read.
#[inline(always)]
pub(crate) fn nanoseconds() -> u64 {
    let value;
    // SAFETY: reads a register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) value, options(nostack)) };
    value
}

/// Loads a word of shared memory for nothing. It is volatile, or ptxas would drop it.
///
/// # Safety
/// The word is declared.
#[inline(always)]
pub(crate) unsafe fn touch_shared(address: u64) {
    // SAFETY: the caller's contract.
    unsafe {
        asm!("ld.volatile.shared.u32 {}, [{}];", out(reg32) _, in(reg32) address as u32, options(nostack))
    };
}

/// The time for a timeline.
#[inline(always)]
pub(crate) fn timestamp() -> u64 {
    nanoseconds()
}

/// Sleeps for anything from no time to twice `nanoseconds`, and at most a millisecond.
#[inline(always)]
pub(crate) fn sleep(nanoseconds: u32) {
    // SAFETY: only takes time.
    unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) };
}

/// Says that the caller will poll again what it has just polled. The card needs no telling.
#[inline(always)]
pub(crate) fn poll_failed(_: crate::abi::Wait) {}

/// Ends the calling thread. Barriers with no count of threads stop waiting for it.
#[inline(always)]
pub(crate) fn exit() -> ! {
    // SAFETY: control does not come back, and a thread owns nothing that must be dropped.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// Ends the launch and poisons its context.
#[inline(always)]
pub(crate) fn trap() -> ! {
    // SAFETY: control does not come back.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}

/// Waits until the kernels that this launch overlaps have ended, and sees what they wrote. In any other
/// launch it does nothing.
#[inline(always)]
pub(crate) fn await_previous_launch() {
    #[cfg(sm_90)]
    // SAFETY: only waits.
    unsafe {
        asm!("griddepcontrol.wait;", options(nostack))
    };
}

/// Lets a launch that overlaps this one start, once every block has done this or ended.
#[inline(always)]
pub(crate) fn release_next_launch() {
    #[cfg(sm_90)]
    // SAFETY: the next launch waits for this one before it touches memory.
    unsafe {
        asm!("griddepcontrol.launch_dependents;", options(nostack, nomem))
    };
}

/// Leaves [`ENTRY_MARK`](crate::abi::ENTRY_MARK) in the PTX.
#[inline(always)]
pub(crate) fn mark_entry<const SIGNATURE: u32, const THREADS: u32, const BLOCKS: u32>() {
    // SAFETY: a comment.
    unsafe {
        asm!(
            "// gridsync entry {} {} {} {}",
            const crate::abi::VERSION,
            const SIGNATURE,
            const THREADS,
            const BLOCKS,
            options(nostack, nomem),
        );
    }
}

/// Tells LLVM that the code here seldom runs, so that it goes after the loop that it stands in.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}

/// At the top of a loop, keeps ptxas from unrolling it.
#[inline(always)]
pub(crate) fn no_unrolling() {
    // SAFETY: no instruction.
    unsafe { asm!(".pragma \"nounroll\";", options(nostack, nomem)) };
}

/// Leaves a [`REPEAT_MARK`](crate::abi::REPEAT_MARK). All the barrier's threads have just waited at it.
#[inline(always)]
pub(crate) fn mark_repeatable(id: u32, threads: u32) {
    // SAFETY: a comment, or one more round of a barrier that all its threads come to.
    unsafe {
        asm!("// gridsync repeat {}, {};", in(reg32) id, in(reg32) threads, options(nostack))
    };
}

/// Leaves a [`CREWS_MARK`](crate::abi::CREWS_MARK).
#[inline(always)]
pub(crate) fn mark_crews() {
    // SAFETY: a comment.
    unsafe { asm!("// gridsync crews", options(nostack, nomem)) };
}

/// Leaves a [`LAYOUT_MARK`](crate::abi::LAYOUT_MARK) for each of these fields that is used. A constant in place of the parameter's load
/// would not do: LLVM loads two fields at once, and ptxas takes those apart only after it has removed what a known grid never runs.
#[inline(always)]
pub(crate) fn mark_layout(fields: [&mut u32; crate::abi::LAYOUT]) {
    macro_rules! mark {
        ($($index:literal)*) => {$(
            asm!(concat!("mov.b32 {}, {}; // gridsync layout ", $index), out(reg32) *fields[$index], in(reg32) *fields[$index],
                options(pure, nomem, nostack));
        )*};
    }
    // SAFETY: copies, and comments.
    unsafe {
        mark!(0 1 2 3 4 5 6 7 8);
    }
}

/// Gives `address`, and wherever that is used, leaves an [`ANNEX_MARK`](crate::abi::ANNEX_MARK).
#[inline(always)]
pub(crate) fn mark_annex<const NUMBER: usize>(address: u64) -> u64 {
    let same;
    // SAFETY: a copy, and a comment.
    unsafe {
        asm!("mov.b64 {}, {}; // gridsync annex {}", out(reg64) same, in(reg64) address, const NUMBER,
            options(pure, nomem, nostack))
    };
    same
}

/// A named barrier that is aligned where the block's is, and otherwise has a
/// [`CREW_BARRIER_MARK`](crate::abi::CREW_BARRIER_MARK).
///
/// # Safety
/// The barrier is that of the caller's crew, and all its `threads` come to this call.
#[inline(always)]
pub(crate) unsafe fn crew_barrier(threads: u32) {
    let id = crate::abi::CREW_BARRIER;
    // SAFETY: the caller's contract.
    unsafe {
        if cfg!(all(gridsync_aligned_barriers, not(feature = "nvvm"))) {
            super::collective(Collective::Named {
                meet: Meet::Sync,
                aligned: true,
                id,
                threads,
                vote: false,
            });
            return;
        }
        asm!("barrier.sync {}, {}; // gridsync crew's barrier", in(reg32) id, in(reg32) threads, options(nostack))
    };
}

/// Prints the text and a line break.
///
/// # Safety
/// It is UTF-8, and its last byte, alone, is zero.
#[inline(always)]
pub(crate) unsafe fn print_line(text: &[u8]) {
    // SAFETY: the caller's contract.
    unsafe { print(c"%s\n", text, []) };
}

/// Has the driver print as C's `printf` does.
///
/// # Safety
/// The format takes a string, and then at most these numbers. `text` has a zero byte.
#[inline(always)]
pub(crate) unsafe fn print<const N: usize>(
    format: &core::ffi::CStr,
    text: &[u8],
    numbers: [u32; N],
) {
    /// Each argument stands on a multiple of its size.
    #[repr(C)]
    struct Arguments<const N: usize>(*const u8, [u32; N]);
    unsafe extern "C" {
        fn vprintf(format: *const u8, arguments: *const u8) -> i32;
    }
    let arguments = Arguments(text.as_ptr(), numbers);
    // SAFETY: the driver supplies it, and by the caller's contract the arguments suit the format.
    unsafe { vprintf(format.as_ptr().cast(), (&raw const arguments).cast()) };
}
