//! The simulator's speed and memory.

use criterion::{Criterion, SamplingMode};
use gridsync::{Simulator, launch::Ptx};
use gridsync_test_kernels::timed;

fn cross(blocks: u32, barriers: u32) {
    let device = Simulator::new().resident_blocks(blocks).device().unwrap();
    let kernel = device.load(&Ptx::NONE).unwrap().kernel(timed::barriers()).unwrap();
    kernel.blocks(blocks).threads(256).launch((barriers,)).unwrap();
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("simulator");
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function("8x256, 1000 barriers", |bencher| bencher.iter(|| cross(8, 1000)));
    group.bench_function("132x256, 10 barriers", |bencher| bencher.iter(|| cross(132, 10)));
    group.finish();

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory: {}", peak.trim());
    }
}
