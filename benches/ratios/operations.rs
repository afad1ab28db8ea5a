//! The ready operations beside libraries, and plain kernels beside tuned ones. Each side runs in a graph.

use crate::{
    baseline::Request,
    cases::{Bench, COPY, ROUNDS, timer},
};
use anyhow::Result;
use gridsync::{bf16, launch::Call};
use gridsync_test_kernels::plain::*;

/// Launches in a graph.
const LAUNCHES: u32 = 50;

impl Bench<'_> {
    fn repeated<'a>(&self, call: Call<'a>) -> Result<Call<'a>> {
        Ok(self.device.graph(vec![call; LAUNCHES as usize])?)
    }

    fn launches(
        &mut self,
        case: &str,
        target: f64,
        call: Call,
        baseline: (&'static str, &'static str),
        size: usize,
    ) -> Result<()> {
        let request = Request::of_size(size, LAUNCHES);
        self.compare(case, target, (&self.repeated(call)?, LAUNCHES), baseline, request)
    }

    pub fn operations(&mut self) -> Result<()> {
        let (x, mut y) = self.arrays(1 << 25)?;
        let call = self.ops.cumsum_call(&x, &mut y)?;
        self.launches(
            "cumsum/33554432",
            1.1,
            call,
            ("cumsum_cub", "CUB's InclusiveSum, in f32"),
            x.len(),
        )?;
        for width in [256, 1 << 20] {
            let (case, call) = (
                format!("softmax/{}x{width}", x.len() / width),
                self.ops.softmax_call(&x, &mut y, width)?,
            );
            self.launches(&case, 1.25, call, COPY, x.len())?;
        }
        let (x, mut y) = self.arrays(8 << 17)?;
        let call = self.ops.softmax_call(&x, &mut y, 1 << 17)?;
        self.launches(
            "softmax/8x131072",
            0.9,
            call,
            ("softmax", "two fused kernels, dependent"),
            x.len(),
        )
    }

    pub fn plain(&mut self) -> Result<()> {
        for len in [1 << 20, 1 << 25] {
            let (x, mut y) = self.arrays(len)?;
            let y = self.device.lend(&mut y);
            let ours =
                self.repeated(self.module.kernel(plain_center())?.overlapping().call((&x, y))?)?;
            let shipped = self.repeated(self.ops.center_call(&x, y)?)?;
            self.beside(
                &format!("plain-center/{len}"),
                1.2,
                [&ours, &shipped],
                LAUNCHES,
                "the shipped center",
            );
        }
        for len in [67_584, 1_081_344] {
            let (x, mut y) = self.arrays(len)?;
            let y = self.device.lend(&mut y);
            let ours = self.module.kernel(plain_rescale())?.call((&x, y, ROUNDS))?;
            let shipped = self.ops.rescale_call(&x, y, ROUNDS.into())?;
            self.beside(
                &format!("plain-rescale/{len}"),
                1.1,
                [&ours, &shipped],
                ROUNDS,
                "the shipped rescale",
            );
        }

        let (device, width, mut random) = (self.device, 2048, fastrand::Rng::with_seed(1));
        let mut noise = |len| {
            device.upload(&(0..len).map(|_| bf16::from_f32(random.f32() - 0.5)).collect::<Vec<_>>())
        };
        let (up, down, x) = (noise(4 * width * width)?, noise(4 * width * width)?, noise(width)?);
        let arguments = ((&up, &down), &x, device.scratch(4 * width)?, device.scratch(width)?);
        let call = self.module.kernel(plain_mlp())?.call(arguments)?;
        self.launches(
            "plain-mlp",
            1.0,
            call,
            ("plain_mlp", "the same plain loop in CUDA C++"),
            width,
        )
    }

    fn beside(
        &mut self,
        case: &str,
        target: f64,
        calls: [&Call; 2],
        rounds: u32,
        baseline: &'static str,
    ) {
        if self.wants(case) {
            let [ours, theirs] = calls.map(|call| timer(self.device, call, rounds));
            self.table.measure(case, target, &ours, (baseline, &theirs));
        }
    }
}
