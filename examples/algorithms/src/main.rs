mod bfs;
mod gru;
mod heat;
mod jacobi;
mod kmeans;
mod quantize;

use std::process::ExitCode;

use gridsync_launch::{Module, Ptx, Result, include_ptx};
use gridsync_sim::Simulator;

static PTX: Ptx = include_ptx!("kernels");

fn main() -> Result<ExitCode> {
    let device = Simulator::new().unless_gpu()?;
    println!("device: {}", device.info().name);
    Ok(if all_match(&device.load(&PTX)?)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn all_match(module: &Module) -> Result<bool> {
    let plate = jacobi::Plate::with_hot_edge(45, 33);
    let graph = bfs::Graph::random(20_011, 8);
    let x = quantize::noise(100_003);
    let points = kmeans::blobs(10_007);
    // Its blocks must all be resident, and the simulator holds few.
    let is_card = module.device().info().multiprocessors >= 32;
    let sequences = gru::Problem::random(if is_card { 512 } else { 64 }, 20);
    let (width, field) =
        if is_card { (1024, quantize::noise(1024 * 256)) } else { (64, quantize::noise(64 * 24)) };
    let checks = [
        ("jacobi", jacobi::run(module, &plate, 0.2, 500)? == jacobi::reference(&plate, 0.2, 500)),
        ("heat", heat::run(module, &field, width, 50)? == heat::reference(&field, width, 50)),
        ("bfs", bfs::run(module, &graph, 0)? == bfs::reference(&graph, 0)),
        ("kmeans", kmeans::run(module, &points, 10)? == kmeans::reference(&points, 10)),
        ("quantize", quantize::run(module, &x)? == quantize::reference(&x)),
        ("gru", gru::is_right(&sequences, &gru::run(module, &sequences)?)),
    ];
    for (name, matches) in checks {
        println!("{name}: {}", if matches { "matches the CPU" } else { "MISMATCH" });
    }
    Ok(checks.iter().all(|&(_, matches)| matches))
}

/// Marsaglia's xorshift.
fn random() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(2_463_534_242), |&(mut x)| {
        x ^= x << 13;
        x ^= x >> 17;
        Some(x ^ x << 5)
    })
}

#[cfg(test)]
fn simulated() -> Result<Module> {
    Simulator::new().device()?.load(&PTX)
}

/// A whole card is slow to simulate, so the device holds only a few of its blocks.
#[test]
fn every_example_passes_on_every_card() -> Result<()> {
    let plate = jacobi::Plate::with_hot_edge(19, 17);
    let (graph, x, points) =
        (bfs::Graph::random(601, 4), quantize::noise(9001), kmeans::blobs(601));
    for &card in gridsync_sim::Card::ALL {
        let module = &Simulator::new().card(card).resident_blocks(2).device()?.load(&PTX)?;
        assert_eq!(
            jacobi::run(module, &plate, 0.5, 4)?,
            jacobi::reference(&plate, 0.5, 4),
            "{card}"
        );
        assert_eq!(bfs::run(module, &graph, 0)?, bfs::reference(&graph, 0), "{card}");
        assert_eq!(kmeans::run(module, &points, 2)?, kmeans::reference(&points, 2), "{card}");
        assert_eq!(quantize::run(module, &x)?, quantize::reference(&x), "{card}");
        let module = &Simulator::new().card(card).resident_blocks(4).device()?.load(&PTX)?;
        let sequences = gru::Problem::random(64, 2);
        assert!(gru::is_right(&sequences, &gru::run(module, &sequences)?), "{card}");
    }
    Ok(())
}

/// The launcher sizes each grid from the card, and so can fill it.
#[test]
fn every_kernel_fills_every_card() -> Result<()> {
    for &card in gridsync_sim::Card::ALL {
        let module = Simulator::new().card(card).device()?.load(&PTX)?;
        let plans = [
            module.kernel(kernels::jacobi::jacobi())?.plan()?,
            module.kernel(kernels::bfs::bfs())?.plan()?,
            module.kernel(kernels::kmeans::kmeans())?.plan()?,
            module.kernel(kernels::quantize::quantize())?.plan()?,
        ];
        let multiprocessors = module.device().info().multiprocessors;
        assert!(
            plans.iter().all(|plan| plan.blocks.count() >= multiprocessors),
            "{card}: {plans:?}"
        );
    }
    Ok(())
}
