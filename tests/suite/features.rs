//! A kernel crate's cargo features, on the host and in its PTX.

use crate::{Rig, cases};
use anyhow::Result;
use gridsync::launch::{Error, Ptx};
use gridsync_test_kernels::barrier::ring;

cases! {
    Simulator: a_kernel_is_refused_if_its_ptx_had_other_features;
}

/// In this program the test kernels have the feature `ptx`, and no other.
fn a_kernel_is_refused_if_its_ptx_had_other_features(rig: &Rig) -> Result<()> {
    const SAME: &str = "// gridsync features gridsync-test-kernels must=ptx may=ptx\n.target sm_75";
    const OTHER: &str =
        "// gridsync features gridsync-test-kernels must=big may=big\n.target sm_75";
    // SAFETY: a simulator runs no PTX.
    let load = |texts| rig.device.load(&unsafe { Ptx::new(texts) })?.kernel(ring());
    load(&[SAME])?;
    let Err(Error::OtherFeatures { kernel, host_only, gpu_only }) = load(&[OTHER]) else {
        panic!("it was not refused for its features");
    };
    assert_eq!((kernel, host_only, gpu_only), ("ring", vec!["ptx".into()], vec!["big".into()]));
    Ok(())
}
