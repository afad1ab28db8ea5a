//! The memory that `println!` takes.

use crate::{Rig, cases, raw::driver};
use anyhow::Result;
use gridsync_test_kernels::arithmetic::{PTX, print_numbers};

cases! {
    LosesContext: only_a_launch_that_prints_reserves_stack;
}

fn stack_limit() -> usize {
    let mut bytes = 0;
    // SAFETY: writes one size, and the first limit is that of the stack.
    unsafe { driver!(cuCtxGetLimit(&mut bytes => *mut usize, 0 => u32)) };
    bytes
}

fn only_a_launch_that_prints_reserves_stack(rig: &Rig) -> Result<()> {
    let (before, module) = (stack_limit(), rig.device.load(&PTX)?);
    let prints = module.kernel(print_numbers())?.blocks(1).threads(1);
    assert_eq!(stack_limit(), before);
    prints.launch((&rig.device.upload(&[0.1])?,))?;
    assert!(stack_limit() > before);
    Ok(())
}
