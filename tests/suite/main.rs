//! The integration tests: one suite, run on the simulator under several seeds, and on the GPU.
//!
//! | variable | meaning |
//! |---|---|
//! | `GRIDSYNC_REQUIRE_GPU=1` | Without a GPU, its tests fail instead of being skipped. |
//! | `GRIDSYNC_SMALL=1` | The GPU runs the simulator's sizes, for compute-sanitizer. |
//! | `GRIDSYNC_SEED=n` | The simulator runs this seed alone. |
//! | `GRIDSYNC_MATRICES=folder` | Where the real matrices are. Without it, their tests are skipped. |

mod arithmetic;
mod atomics;
mod barrier;
mod channels;
mod crews;
mod drafts;
mod driver;
mod failure;
mod features;
mod findings;
mod grid_barrier;
mod grid_reducer;
mod groups;
mod instructions;
mod interop;
mod launch;
mod math;
mod memory;
mod observed;
mod ops;
mod outcome;
mod patience;
mod plain;
mod printing;
mod raw;
mod reduce;
mod rig;
mod rows;
mod scopes;
mod sharing;
mod solvers;
mod soundness;
mod specialised;
mod tasks;
mod unattended;
mod vectors;

use libtest_mimic::{Arguments, Completion, Trial};
use rig::Rig;
use std::{env, process::Command, sync::Arc};

/// Where a case can run.
#[derive(Clone, Copy, PartialEq)]
enum On {
    Both,
    /// On the simulator, and on a GPU of sm_80 or newer.
    Ampere,
    /// On the simulator, and on a GPU of sm_90 or newer.
    Hopper,
    Gpu,
    /// On the GPU, at full size only.
    LargeGpu,
    /// On a GPU of sm_90 or newer, in a process of its own.
    LosesContext,
    Simulator,
    /// On the simulator and on the GPU, where the real matrices are.
    RealMatrices,
}

struct Case {
    on: On,
    name: &'static str,
    run: fn(&Rig) -> anyhow::Result<()>,
}

/// Lists a module's cases, by where they run.
macro_rules! cases {
    ($($on:ident: $($name:ident),+;)+) => {
        pub const CASES: &[$crate::Case] = &[$($($crate::Case {
            on: $crate::On::$on,
            name: concat!(module_path!(), "::", stringify!($name)),
            run: $name,
        }),+),+];
    };
}
use cases;

const MODULES: &[&[Case]] = &[
    arithmetic::CASES,
    atomics::CASES,
    barrier::CASES,
    crews::CASES,
    drafts::CASES,
    failure::CASES,
    features::CASES,
    findings::CASES,
    grid_barrier::CASES,
    grid_reducer::CASES,
    groups::CASES,
    instructions::CASES,
    interop::CASES,
    launch::CASES,
    math::CASES,
    memory::CASES,
    observed::CASES,
    ops::CASES,
    patience::CASES,
    plain::CASES,
    printing::CASES,
    reduce::CASES,
    rows::CASES,
    scopes::CASES,
    sharing::CASES,
    solvers::CASES,
    soundness::CASES,
    specialised::CASES,
    tasks::CASES,
    unattended::CASES,
    vectors::CASES,
    channels::CASES,
];

/// The modules that check values, and not who waits for whom. Each launch has another schedule, so one seed will do.
const OF_VALUES: [&str; 9] =
    ["arithmetic", "drafts", "features", "instructions", "math", "ops", "plain", "rows", "solvers"];

/// Parts of the names of the cases that have a kernel panic, and then go on.
const PANICKING: [&str; 4] = ["a_panic", "a_misused_channel", "past_its_bound", "that_has_failed"];

/// Why rust-cuda cannot pass the case of this name on a card, if it has compiled the kernels.
fn fault_of_rust_cuda(name: &str, on: On) -> Option<&'static str> {
    let panics = on != On::LosesContext && PANICKING.iter().any(|part| name.contains(part));
    match name.split("::").next().filter(|_| cfg!(feature = "nvvm") && on != On::Simulator)? {
        "arithmetic" => Some("rust-cuda gets some operations wrong: see docs/back-ends.md"),
        "math" => Some("rust-cuda lacks `std`'s float methods"),
        "printing" => Some("under rust-cuda, printing a float ends the launch"),
        _ if panics => Some("under rust-cuda a panic traps, with no report"),
        _ => None,
    }
}

fn is_set(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| value == "1")
}

/// Set in a process that runs one case.
const ALONE: &str = "GRIDSYNC_ALONE";

/// Runs one case in a process of its own, and gives what that printed.
fn output_alone(name: &str) -> anyhow::Result<String> {
    let mut command = Command::new(env::current_exe()?);
    let output =
        command.args(["--exact", name]).env(ALONE, "1").env_remove("GRIDSYNC_SEED").output()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    anyhow::ensure!(output.status.success() && text.contains(" 1 passed"), text);
    Ok(text)
}

/// Runs `case` on the GPU in a process of its own, which must print one report, with these words.
fn prints(
    name: &str,
    words: &[&str],
    case: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if is_set(ALONE) {
        return case();
    }
    let output = output_alone(&format!("gpu::{name}"))?;
    assert_eq!(output.matches("gridsync: ").count(), 1, "{output}");
    outcome::assert_says(output, words);
    Ok(())
}

fn main() {
    let mut arguments = Arguments::from_args();
    let (required, small) = (is_set("GRIDSYNC_REQUIRE_GPU"), is_set("GRIDSYNC_SMALL"));
    let gpu = Arc::new(Rig::gpu(small));
    let absent = matches!(*gpu, Err(gridsync::launch::Error::NoGpu { .. }));
    if !absent {
        arguments.test_threads = Some(1);
    }
    let chosen = env::var("GRIDSYNC_SEED").ok().and_then(|seed| seed.parse().ok());
    let seeds = chosen.map_or(vec![1, 2, 3], |seed| vec![seed]);

    let mut trials = Vec::new();
    for &Case { on, name, run } in MODULES.iter().copied().flatten() {
        let name = name.trim_start_matches("suite::");
        let outcome = move |rig: &Rig| run(rig).map_err(|error| format!("{error:?}").into());
        let lacking = on == On::RealMatrices && solvers::real_matrices().is_none();
        let simulated = match on {
            On::Gpu | On::LargeGpu | On::LosesContext => &[],
            _ if OF_VALUES.iter().any(|&module| name.split("::").next() == Some(module)) => {
                &seeds[..1]
            }
            _ => &seeds[..],
        };
        for &seed in simulated {
            let trial =
                Trial::test(format!("seed{seed}::{name}"), move || outcome(&Rig::simulator(seed)?));
            trials.push(trial.with_ignored_flag(lacking));
        }
        if let Some(fault) = fault_of_rust_cuda(name, on) {
            let skip = move || Ok(Completion::ignored_with(fault));
            trials.push(Trial::ignorable_test(format!("gpu::{name}"), skip));
        } else if on != On::Simulator {
            let needs = match on {
                On::Hopper | On::LosesContext => 90,
                On::Ampere => 80,
                _ => 75,
            };
            let old = gpu.as_ref().as_ref().is_ok_and(|rig| rig.device.info().architecture < needs);
            let (gpu, name) = (gpu.clone(), format!("gpu::{name}"));
            let trial = Trial::test(name.clone(), move || match on {
                On::LosesContext if !is_set(ALONE) => Ok(output_alone(&name).map(drop)?),
                _ => outcome(gpu.as_ref().as_ref()?),
            });
            trials.push(trial.with_ignored_flag(
                (absent && !required)
                    || (small && matches!(on, On::LargeGpu | On::RealMatrices))
                    || old
                    || lacking,
            ));
        }
    }
    libtest_mimic::run(&arguments, trials).exit();
}
