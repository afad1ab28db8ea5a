//! The PTX of the test kernels. It has a package of its own, so that only tests and benchmarks
//! build it.

/// For sm_75, sm_80 and sm_90.
pub static PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-test-kernels");
