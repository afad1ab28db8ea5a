//! The first drafts of `benches/jobs`, beside CUDA C++. Both sides work on the same data, and must agree.

use crate::{
    baseline::Request,
    cases::{Bench, timer},
};
use anyhow::{Result, ensure};
use bytemuck::Pod;
use gridsync::{
    Buffer, f16,
    launch::{Call, RawBuffer},
};
use gridsync_jobs::{attention::*, gru::*, heat::*, nbody::*, sort::*};

/// Steps in one launch of a persistent kernel.
const STEPS: u32 = 1000;

/// One row, with its data ready.
struct Job<'a> {
    case: String,
    target: f64,
    /// The forms that a user would try. The fastest counts.
    ours: Vec<Call<'a>>,
    /// The name in the library, what it is asked for, and the addresses of its buffers.
    rival: (&'static str, Request, Vec<u64>),
    /// Our result, and the rival's.
    results: [&'a Buffer<f32>; 2],
}

impl Bench<'_> {
    pub fn jobs(&mut self) -> Result<()> {
        for (hidden, batch, target) in
            [(512, 1, 0.85), (1024, 1, 0.95), (512, 8, 1.2), (1024, 8, 1.2)]
        {
            self.gru(hidden, batch, target)?;
        }
        self.heat(1024, "", 1.1)?;
        self.heat(1024, "-channel", 0.72)?;
        self.heat(2048, "", 1.2)?;
        self.attention(1024, 1.35)?;
        self.attention(8192, 1.2)?;
        self.nbody(8192, 1.2)?;
        self.sort(128 * KEYS, 1.2)
    }

    /// Evenly spread over a range of this `width` around zero. The same `seed` gives the same values.
    fn noise<T: Pod>(
        &self,
        seed: u64,
        len: usize,
        width: f32,
        cast: fn(f32) -> T,
    ) -> Result<Buffer<T>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let values: Vec<_> = (0..len).map(|_| cast((random.f32() - 0.5) * width)).collect();
        Ok(self.device.upload(&values)?)
    }

    fn job(&mut self, Job { case, target, ours, rival, results }: Job) -> Result<()> {
        let (name, request, buffers) = rival;
        self.baselines.set_buffers(&buffers)?;
        self.baselines.run_once(name, request)?;
        let expected = results[1].to_vec()?;
        let scale = expected.iter().fold(0.0, |most, value| value.abs().max(most));
        let mut times = Vec::new();
        for call in &ours {
            call.run()?;
            let agree = |(a, b): (&f32, &f32)| approx::abs_diff_eq!(a, b, epsilon = 1e-3 * scale);
            ensure!(
                scale > 0.0 && results[0].to_vec()?.iter().zip(&expected).all(agree),
                "{case} differs from its rival"
            );
            times.push((timer(self.device, call, request.rounds)()?, call));
        }
        let (_, fastest) =
            times.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("a job has a form");
        let baseline = (name, "CUDA C++: the best of grid.sync() and dependent launch");
        self.compare(&case, target, (fastest, request.rounds), baseline, request)
    }

    fn gru(&mut self, hidden: usize, batch: usize, target: f64) -> Result<()> {
        let case = format!("job/gru-{hidden}-b{batch}");
        if !self.wants(&case) {
            return Ok(());
        }
        let kernel = match (hidden, batch) {
            (512, 1) => gru_512_1(),
            (512, _) => gru_512_8(),
            (_, 1) => gru_1024_1(),
            _ => gru_1024_8(),
        };
        let (device, len, blocks) = (self.device, hidden * batch, hidden as u32 / 8);
        let weights =
            self.noise(1, 3 * hidden * hidden, 4.0 / (hidden as f32).sqrt(), f32::from)?;
        let gates = self.noise(2, (STEPS as usize + 1) * 3 * len, 2.0, f32::from)?;
        let (ours, theirs) =
            (device.zeros(STEPS as usize * len)?, device.zeros(STEPS as usize * len)?);
        let mut out = writable(&ours);
        let request = Request { size: len as i64, blocks, rounds: STEPS, ..Request::default() };
        self.job(Job {
            case,
            target,
            ours: vec![
                self.jobs
                    .kernel(kernel)?
                    .blocks(blocks)
                    .call((&weights, &gates, &mut out, STEPS))?,
            ],
            rival: ("job_gru", request, vec![weights.address(), gates.address(), theirs.address()]),
            results: [&ours, &theirs],
        })
    }

    fn heat(&mut self, width: usize, form: &str, target: f64) -> Result<()> {
        let case = format!("job/heat-{width}{form}");
        if !self.wants(&case) {
            return Ok(());
        }
        let (device, field) = (self.device, || self.noise(4, width * width, 1.0, f32::from));
        let (ours, theirs, spare) = (field()?, field()?, field()?);
        let (mut out, other) = (writable(&ours), device.scratch(width * width)?);
        let call = if !form.is_empty() {
            self.jobs.kernel(gridsync_jobs::channel::heat())?.blocks(128).call((&mut out, STEPS))?
        } else if width == 1024 {
            let arguments = (&mut out, other, device.scratch(1)?, device.scratch(1)?, STEPS);
            self.jobs.kernel(heat_barrier())?.blocks(128).call(arguments)?
        } else {
            self.jobs.kernel(heat_plain())?.call((&mut out, other, width as u32, STEPS))?
        };
        let request = Request::of_size(width, STEPS);
        self.job(Job {
            case,
            target,
            ours: vec![call],
            rival: ("job_heat", request, vec![theirs.address(), spare.address()]),
            results: [&ours, &theirs],
        })
    }

    fn attention(&mut self, length: u32, target: f64) -> Result<()> {
        let (case, device, rounds) = (format!("job/attention-{length}"), self.device, 50);
        if !self.wants(&case) {
            return Ok(());
        }
        let halves =
            |seed, rows: u32| self.noise(seed, 32 * 128 * rows as usize, 4.0, f16::from_f32);
        let (queries, keys, values) = (halves(10, 1)?, halves(11, length)?, halves(12, length)?);
        let (ours, theirs) = (device.zeros(32 * 128)?, device.zeros(32 * 128)?);
        let (mut parts, mut out) = (device.zeros::<f32>(32 * 8 * 132)?, writable(&ours));
        let buffers = vec![
            queries.address(),
            keys.address(),
            values.address(),
            parts.address(),
            theirs.address(),
        ];
        let (parts, out, mut forms) = (device.lend(&mut parts), device.lend(&mut out), Vec::new());
        for (kernel, splits) in
            [attend_grid(), attend_groups()].into_iter().flat_map(|it| [(it, 4), (it, 8)])
        {
            let launcher = self.jobs.kernel(kernel)?.blocks(32 * splits).overlapping();
            if launcher.plan().is_ok() {
                let call =
                    launcher.call(((&queries, &keys, &values, length, splits), parts, out))?;
                forms.push(device.graph(vec![call; rounds as usize])?);
            }
        }
        self.job(Job {
            case,
            target,
            ours: forms,
            rival: (
                "job_attention",
                Request { size: length.into(), rounds, ..Request::default() },
                buffers,
            ),
            results: [&ours, &theirs],
        })
    }

    fn nbody(&mut self, count: usize, target: f64) -> Result<()> {
        // Few steps, as rounding errors grow with each.
        let (case, device, rounds) = (format!("job/nbody-{count}"), self.device, 50);
        if !self.wants(&case) {
            return Ok(());
        }
        // At rest in a unit cube, with a mass of about 1 together.
        let mut bodies = self.noise(20, 4 * count, 1.0, f32::from)?.to_vec()?;
        bodies.iter_mut().skip(3).step_by(4).for_each(|mass| *mass = (*mass + 1.0) / count as f32);
        let (ours, theirs) = (device.upload(&bodies)?, device.upload(&bodies)?);
        let zeros = || device.zeros::<f32>(4 * count);
        let (mut velocities, their_velocities, accelerations) = (zeros()?, zeros()?, zeros()?);
        let (mut out, launcher) =
            (writable(&ours), self.jobs.kernel(nbody())?.blocks((count / BODIES) as u32));
        let buffers = vec![theirs.address(), their_velocities.address(), accelerations.address()];
        self.job(Job {
            case,
            target,
            ours: vec![launcher.call((&mut out, &mut velocities, rounds))?],
            rival: ("job_nbody", Request::of_size(count, rounds), buffers),
            results: [&ours, &theirs],
        })
    }

    fn sort(&mut self, len: usize, target: f64) -> Result<()> {
        let (case, device, rounds) = (format!("job/sort-{len}"), self.device, 50);
        if !self.wants(&case) {
            return Ok(());
        }
        let (mut keys, blocks) = (self.noise(30, len, 2.0, f32::abs)?, len / KEYS);
        let (mut spare, mut table) =
            (device.zeros::<f32>(len)?, device.zeros::<u32>(256 * blocks)?);
        let (ours, theirs) = (device.zeros(len)?, device.zeros(len)?);
        let buffers = vec![keys.address(), spare.address(), theirs.address(), table.address()];
        let (mut out, launcher) =
            (writable(&ours), self.jobs.kernel(sort())?.blocks(blocks as u32));
        self.job(Job {
            case,
            target,
            ours: vec![launcher.call((&mut keys, &mut spare, &mut out, &mut table, rounds))?],
            rival: ("job_sort", Request::of_size(len, rounds), buffers),
            results: [&ours, &theirs],
        })?;
        // A fault in the low bytes is too small for `job` to see.
        let sorted = ours.to_vec()?;
        ensure!(
            sorted.is_sorted() && sorted == theirs.to_vec()?,
            "the sort differs from its rival"
        );
        Ok(())
    }
}

/// A second handle on `result`, for calls to hold while the result is read between their runs.
fn writable(result: &Buffer<f32>) -> RawBuffer<f32> {
    // SAFETY: each job's result outlives its calls, and is read only when they have ended.
    unsafe { RawBuffer::new(result.address(), result.len()) }
}
