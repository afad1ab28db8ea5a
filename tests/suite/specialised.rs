//! Named barriers, warp groups, mbarriers, clusters, bulk copies and the pipeline.

use crate::{
    Rig, cases,
    failure::{BRIEF, assert_usable, with_deadlines},
    outcome::{assert_races, finding, timeout},
    rig::uniform,
};
use anyhow::Result;
use gridsync::{
    launch::{self, Error, FindingKind, PlanError, RawBuffer},
    reference,
};
use gridsync_test_kernels::specialised::*;

cases! {
    Both: groups_have_their_own_barriers, named_barriers_hand_over_and_vote;
    Hopper: mbarriers_track_their_phase, an_mbarrier_is_published_before_use, a_payload_crosses_a_cluster,
        clusters_fill_a_cooperative_launch, bulk_copies_are_exact, the_phase_survives_short_jobs,
        a_pipeline_copies_any_length, normalize_matches_the_cpu, an_mbarrier_failure_is_a_timeout,
        a_failure_inside_normalize_is_a_timeout;
    Simulator: the_rules_are_enforced, without_their_synchronisation_they_race;
}

fn groups_have_their_own_barriers(rig: &Rig) -> Result<()> {
    for (threads, warps) in [(256, 4), (200, 2), (70, 1), (1024, 4)] {
        let launcher = rig.shaped(group_sums(), 2, threads)?;
        rig.faultless(|faults| launcher.launch((warps, rig.size(1000, 3), faults)))?;
    }
    Ok(())
}

fn unaligned(rig: &Rig, sync: u32) -> launch::Result<u32> {
    rig.faults(|faults| rig.shaped(named_unaligned(), 2, 96)?.launch((sync, faults)))
}

fn named_barriers_hand_over_and_vote(rig: &Rig) -> Result<()> {
    let aligned = rig.faults(|faults| rig.shaped(named_aligned(), 2, 96)?.launch((faults,)))?;
    assert_eq!((unaligned(rig, 1)?, aligned), (0, 0));
    Ok(())
}

fn mbarriers_track_their_phase(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(mbarrier_basics(), 2, 65)?;
    rig.faultless(|faults| launcher.launch((rig.size(1001, 9), faults)))?;
    Ok(rig.shaped(mbarrier_counts(), 1, 40)?.launch((5,))?)
}

fn relay(rig: &Rig, cluster: u32, rounds: u32, launches: u32) -> launch::Result<u32> {
    let launcher = rig.kernel(cluster_relay())?.cluster(cluster).blocks(2 * cluster).threads(33);
    rig.faults(|faults| {
        let call = launcher.call((rounds, faults))?;
        rig.device.scope(|queue| (0..launches).try_for_each(|_| queue.push(&call)))
    })
}

fn an_mbarrier_is_published_before_use(rig: &Rig) -> Result<()> {
    assert_eq!(relay(rig, 2, 1, rig.size(10_000, 20))?, 0);
    Ok(())
}

fn a_payload_crosses_a_cluster(rig: &Rig) -> Result<()> {
    assert_eq!(
        [relay(rig, 2, rig.size(100_000, 200), 1)?, relay(rig, 4, rig.size(1000, 20), 1)?],
        [0, 0]
    );
    Ok(())
}

fn ring(rig: &Rig, cluster: u32, blocks: u32, sync: u32) -> launch::Result<u32> {
    let launcher =
        rig.kernel(cluster_ring())?.cluster(cluster).blocks(blocks).threads(rig.size(128, 33));
    let mut far = rig.device.zeros(blocks as usize * 128)?;
    rig.faults(|faults| launcher.launch((&mut far, rig.size(100, 2), sync, faults)))
}

fn clusters_fill_a_cooperative_launch(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(17))?;
    let problem = |outcome| match outcome {
        Err(Error::Plan { problem, .. }) => problem,
        other => panic!("expected a refusal, not {other:?}"),
    };
    for cluster in [2, 4, 8] {
        let most = rig
            .kernel(cluster_ring())?
            .cluster(cluster)
            .threads(rig.size(128, 33))
            .plan()?
            .resident_blocks;
        assert_eq!(ring(&rig, cluster, rig.size(most, 16), 1)?, 0);
        assert!(matches!(
            problem(ring(&rig, cluster, most + cluster, 1)),
            PlanError::TooManyBlocks { .. }
        ));
    }
    assert!(matches!(problem(ring(&rig, 2, 7, 1)), PlanError::PartialCluster { .. }));
    Ok(())
}

fn copies(rig: &Rig, wait: u32) -> launch::Result<u32> {
    let (x, mut y) =
        (rig.device.upload(&(5..1029).collect::<Vec<u32>>())?, rig.device.zeros(1024)?);
    let launcher = rig.shaped(bulk_copies(), 1, 96)?;
    rig.faults(|faults| launcher.launch((&x, &mut y, rig.size(10_000, 4), wait, faults)))
}

fn bulk_copies_are_exact(rig: &Rig) -> Result<()> {
    assert_eq!(copies(rig, 0)?, 0);
    Ok(())
}

fn the_phase_survives_short_jobs(rig: &Rig) -> Result<()> {
    let mut seen = rig.device.upload(&[99; 14])?;
    rig.shaped(pipeline_order(), 1, 100)?.dynamic_shared(48).launch((&mut seen,))?;
    assert_eq!(seen.to_vec()?, (0..13).chain([99]).collect::<Vec<_>>());
    Ok(())
}

fn a_pipeline_copies_any_length(rig: &Rig) -> Result<()> {
    for (len, shift) in [(0, 0), (3, 0), (64, 0), (rig.size(1_000_003, 2003), 0), (1001, 1)] {
        let values: Vec<f32> = uniform(len + shift, 1.0).map(|value| value as f32).collect();
        let (x, y) = (rig.device.upload(&values)?, rig.device.zeros::<f32>(len + shift + 4)?);
        let from = |address: u64| address + 4 * shift as u64;
        // SAFETY: both lie within their buffers, which nothing else uses meanwhile.
        let (input, mut output) = unsafe {
            (RawBuffer::<f32>::new(from(x.address()), len), RawBuffer::new(from(y.address()), len))
        };
        rig.shaped(pipeline_copy(), 3, 96)?.dynamic_shared(1024).launch((&input, &mut output))?;
        assert!(
            y.to_vec()? == [&vec![0.0; shift], &values[shift..], &[0.0; 4]].concat(),
            "{len} values"
        );
    }
    Ok(())
}

fn normalize_matches_the_cpu(rig: &Rig) -> Result<()> {
    for (len, lowest) in
        [(0, 0.0), (1, 0.0), (5, -1.0), (3 * 8192 + 1, 1e6), (rig.size(30_000_003, 70_003), 2.0)]
    {
        let values: Vec<f32> = uniform(len, lowest).map(|value| value as f32).collect();
        let mut y = rig.device.upload(&vec![77.0; len])?;
        let launcher = rig.kernel(gridsync_test_kernels::normalize::normalize())?.cluster(2);
        let launcher = launcher.at_most_blocks(rig.size(132, 4)).dynamic_shared(16 << 10);
        launcher.launch((&rig.device.upload(&values)?, &mut y))?;
        assert_eq!(
            reference::first_mismatch(&y.to_vec()?, &reference::normalize(&values), 1e-6),
            None,
            "{len} values"
        );
    }
    Ok(())
}

fn an_mbarrier_failure_is_a_timeout(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let timeout = timeout(rig.shaped(mbarrier_counts(), 2, 40)?.deadline(BRIEF).launch((4,)));
    assert_eq!((&*timeout.call, timeout.round), ("mbarrier.wait", 0));
    assert_usable(&rig)
}

fn a_failure_inside_normalize_is_a_timeout(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let (x, mut y) = (rig.device.upload(&[1.0; 5000])?, rig.device.upload(&[7.0; 5000])?);
    let launcher = rig.kernel(deserted_normalize())?.blocks(6).cluster(2).threads(96);
    let timeout = timeout(launcher.dynamic_shared(1024).deadline(BRIEF).launch((&x, &mut y)));
    assert_eq!((&*timeout.call, timeout.missing_blocks), ("grid.all_reduce", vec![4, 5]));
    assert_eq!(y.to_vec()?, [7.0; 5000]);
    assert_usable(&rig)
}

fn the_rules_are_enforced(rig: &Rig) -> Result<()> {
    let named = rig.shaped(named_misuse(), 1, 96)?;
    named.launch((4,))?;
    let kinds = [0, 1, 2, 3].map(|how| finding(named.launch((how,))).kind);
    assert_eq!(
        kinds,
        [
            FindingKind::Rule,
            FindingKind::Rule,
            FindingKind::DivergentBarrier,
            FindingKind::DivergentBarrier
        ]
    );
    let counts = rig.shaped(mbarrier_counts(), 1, 40)?;
    assert_eq!(finding(counts.launch((6,))).kind, FindingKind::Rule);
    assert!(matches!(finding(counts.launch((4,))).kind, FindingKind::Deadlock { .. }));
    Ok(())
}

fn without_their_synchronisation_they_race(rig: &Rig) -> Result<()> {
    for outcome in [unaligned(rig, 0), ring(rig, 2, 4, 0), copies(rig, 1), copies(rig, 2)] {
        assert_races(outcome);
    }
    Ok(())
}
