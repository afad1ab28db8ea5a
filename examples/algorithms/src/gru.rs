use gridsync_device::f16;
use gridsync_launch::{Module, Result};
use kernels::gru::{BATCH, UNITS, gru_64, gru_512, sigmoid};

/// The weights and the inputs, laid out as the kernel takes them.
pub struct Problem {
    hidden: usize,
    weights: Vec<f16>,
    inputs: Vec<f32>,
}

impl Problem {
    /// With 64 hidden units, or 512.
    pub fn random(hidden: usize, steps: usize) -> Self {
        let mut values = crate::random().map(|bits| bits as i32 as f32 / i32::MAX as f32);
        let weight = |x: f32| f16::from_f32(2.0 * x / (hidden as f32).sqrt());
        let weights = values.by_ref().take(3 * hidden * hidden).map(weight).collect();
        Self { hidden, weights, inputs: values.take(steps * 3 * BATCH * hidden).collect() }
    }
}

/// The state after each step.
pub fn run(module: &Module, problem: &Problem) -> Result<Vec<f32>> {
    let (device, kernel) =
        (module.device(), if problem.hidden == 64 { gru_64() } else { gru_512() });
    let (weights, inputs) = (device.upload(&problem.weights)?, device.upload(&problem.inputs)?);
    let mut states = device.zeros(inputs.len() / 3)?;
    let blocks = (problem.hidden / UNITS) as u32;
    module.kernel(kernel)?.blocks(blocks).launch((&weights, &inputs, &mut states))?;
    states.to_vec()
}

/// Whether each step of `states` follows from the one before it. The CPU adds in another order, so the last bits
/// differ.
pub fn is_right(problem: &Problem, states: &[f32]) -> bool {
    let (hidden, zeros) = (problem.hidden, vec![0.0; problem.hidden]);
    let follows = |(index, &state): (usize, &f32)| {
        let (row, unit) = (index / hidden, index % hidden);
        let last =
            row.checked_sub(BATCH).map_or(&zeros[..], |row| &states[row * hidden..][..hidden]);
        let x =
            |gate| problem.inputs[((row / BATCH * 3 + gate) * BATCH + row % BATCH) * hidden + unit];
        let product = |gate: usize| -> f32 {
            let weights = &problem.weights[(gate * hidden + unit) * hidden..];
            weights.iter().zip(last).map(|(w, &h)| w.to_f32() * f16::from_f32(h).to_f32()).sum()
        };
        let new = (x(2) + sigmoid(x(0) + product(0)) * product(2)).tanh();
        (new + sigmoid(x(1) + product(1)) * (last[unit] - new) - state).abs() < 1e-5
    };
    states.len() == problem.inputs.len() / 3 && states.iter().enumerate().all(follows)
}

#[test]
fn matches_the_cpu() -> Result<()> {
    let module = crate::simulated()?;
    for steps in [0, 1, 7] {
        let problem = Problem::random(64, steps);
        let mut states = run(&module, &problem)?;
        assert!(is_right(&problem, &states));
        if let Some(last) = states.last_mut() {
            *last += 1e-4;
            assert!(!is_right(&problem, &states));
        }
    }
    Ok(())
}
