use super::*;
use fastrand::Rng;
use gridsync_device::abi::Method;

fn limits(device: &DeviceInfo, cooperative: bool) -> Limits<'_> {
    Limits { device, max_threads: 1024, static_shared: 2304, cooperative }
}

fn request(blocks: Blocks, threads: u32) -> Request {
    Request { blocks, threads: threads.into(), cluster: 1, dynamic_shared: 0 }
}

#[test]
fn the_grid_follows_the_card_at_hand() {
    let card = DeviceInfo::simulated(78, 100_000);
    for (waits, fit, taken) in
        [(true, 2, 2), (true, 5, 4), (false, 5, 5), (true, 7, 4), (true, 8, 8)]
    {
        let plan = request(Blocks::AtMost(u32::MAX), 256).plan(&limits(&card, waits), fit * 78);
        assert_eq!(
            plan.map(|it| [it.blocks.count(), it.resident_blocks]),
            Ok([taken * 78, fit * 78])
        );
    }
}

#[test]
fn a_refusal_gives_the_numbers_and_the_way_out() {
    let card = DeviceInfo { name: "H100".into(), ..DeviceInfo::simulated(132, 100_000) };
    let refusal = request(Blocks::Exactly(300.into()), 1024).plan(&limits(&card, true), 264);
    assert_eq!(
        refusal.unwrap_err().to_string(),
        "with 300 blocks of 1024 threads: at most 264 fit on this H100 at once (2 on each of 132 \
         multiprocessors). Leave the grid size unset, or use smaller blocks"
    );
}

#[test]
fn cards_before_hopper_have_no_clusters() {
    let card = DeviceInfo { architecture: 80, ..DeviceInfo::simulated(108, 100_000) };
    let pairs = Request { cluster: 2, ..request(Blocks::AtMost(8), 32) };
    let refusal = pairs.check_block(&limits(&card, true));
    assert_eq!(refusal, Err(PlanError::ClusterSize { cluster: 2, most: 1, architecture: 80 }));
}

/// Runs `check` many times, with the same numbers on every run.
fn repeat(check: impl Fn(&mut Rng)) {
    let mut random = Rng::with_seed(2);
    (0..20_000).for_each(|_| check(&mut random));
}

fn any_dim(random: &mut Rng) -> Dim {
    Dim([(); 3].map(|()| match random.u8(..10) {
        ..6 => random.u32(1..4),
        6..9 => random.u32(..300),
        _ => random.u32(..),
    }))
}

fn any_request(random: &mut Rng) -> Request {
    let (exact, most) = (Blocks::Exactly(any_dim(random)), Blocks::AtMost(random.u32(..9000)));
    Request {
        blocks: if random.bool() { exact } else { most },
        threads: any_dim(random),
        cluster: if random.bool() { 1 } else { random.u32(..10) },
        dynamic_shared: if random.u8(..5) > 0 { random.usize(..120_000) } else { random.usize(..) },
    }
}

#[test]
fn what_is_accepted_can_run() {
    let card = DeviceInfo::simulated(132, 100_000);
    repeat(|random| {
        let (request, resident) = (any_request(random), random.u32(..9000));
        let limits = limits(&card, random.bool());
        let plan = request.check_block(&limits).and_then(|()| request.plan(&limits, resident));
        let Ok(plan) = plan else { return };
        let volume = |dim: Dim| dim.0.into_iter().map(u128::from).product::<u128>();
        let (blocks, threads) = (volume(plan.blocks), volume(plan.threads));
        assert!((1..=1024).contains(&threads) && (1..1 << 32).contains(&(blocks * threads)));
        assert!(!limits.cooperative || blocks <= resident.min(MAX_BLOCKS).into(), "{plan:?}");
        assert!(plan.dynamic_shared + 2304 <= 100_000, "{plan:?}");
        assert_eq!(plan.blocks.0[0] % plan.cluster, 0);
        if let Blocks::Exactly(asked) = request.blocks {
            assert_eq!(plan.blocks, asked);
        }
    });
}

#[test]
fn the_limit_is_exact_and_every_shape_has_a_method() {
    let card = DeviceInfo::simulated(132, 100_000);
    repeat(|random| {
        let (resident, threads) = (random.u32(1..=MAX_BLOCKS), random.u32(1..=1024));
        let plan = |blocks| request(blocks, threads).plan(&limits(&card, true), resident);
        assert_eq!(plan(Blocks::AtMost(u32::MAX)).unwrap().resident_blocks, resident);
        assert!(plan(Blocks::Exactly(resident.into())).is_ok(), "{resident} × {threads}");
        assert!(plan(Blocks::Exactly((resident + 1).into())).is_err(), "{resident} × {threads}");
        assert!(Method::for_shape(resident, threads).suits(resident, threads));
    });
}
