//! The parts of the workspace that only some kernels get.

use crate::{
    abi::{Annex, Launch, Mailbox},
    instr::{self, GlobalSpace, Relaxed, SystemScope},
    memory::Atomic,
};
use core::mem::offset_of;

/// Where the annex starts. The launcher provides it to any kernel that can reach this call.
#[cfg_attr(gpu, inline(always))]
pub(super) fn address(launch: &Launch, annex: Annex) -> u64 {
    let address = launch.annexes[annex as usize];
    match annex {
        Annex::Vectors => instr::mark_annex::<{ Annex::Vectors as usize }>(address),
        Annex::Roster => instr::mark_annex::<{ Annex::Roster as usize }>(address),
        Annex::Sums => instr::mark_annex::<{ Annex::Sums as usize }>(address),
        Annex::Channels => instr::mark_annex::<{ Annex::Channels as usize }>(address),
        Annex::Tables => instr::mark_annex::<{ Annex::Tables as usize }>(address),
    }
}

/// Where the annex starts, or zero if no kernel of this workspace has had it.
#[cfg_attr(gpu, inline(always))]
pub(super) fn if_any(mailbox: u64, annex: Annex) -> u64 {
    let field = mailbox + offset_of!(Mailbox, annexes) as u64 + 8 * annex as u64;
    // SAFETY: a field of the mailbox that both sides access atomically.
    // Relaxed: the host wrote it before it launched the first kernel that had the annex.
    unsafe { Atomic::<u64, GlobalSpace, SystemScope>::at(field) }.read::<Relaxed>()
}
