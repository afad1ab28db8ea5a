//! The limits of real cards.

use crate::rig::load;
use gridsync_device::{Block, Cluster, Grid, Mbarriers, Pipeline, Shared, Sum, kernel};
use gridsync_launch::{Device, Error, PlanError, Ptx, Result};
use gridsync_sim::{Card, Simulator};

fn on(card: Card) -> Device {
    Simulator::new().card(card).device().unwrap()
}

#[kernel]
unsafe fn sums(grid: &mut Grid) {
    assert_eq!(grid.all_reduce(1, Sum), grid.threads() as u32);
}

#[test]
fn each_card_has_its_own_limits() -> Result<()> {
    // The architecture, the KiB of a block, and the resident blocks of 32 threads, of 1,024, and with
    // 40 KiB.
    let expected = [
        (75, 64, [640, 40, 40]),
        (80, 163, [3456, 216, 324]),
        (89, 99, [2944, 128, 256]),
        (90, 227, [4224, 264, 660]),
        (100, 227, [4736, 296, 740]),
        (120, 99, [3910, 170, 340]),
    ];
    for (&card, expected) in Card::ALL.iter().zip(expected) {
        let device = on(card);
        let (info, launcher) = (device.info(), load(&device, sums()));
        let resident = [(32, 0), (1024, 0), (32, 40 << 10)].map(|(threads, bytes)| {
            launcher.clone().threads(threads).dynamic_shared(bytes).plan().unwrap().resident_blocks
        });
        assert_eq!((info.architecture, info.shared_per_block >> 10, resident), expected, "{card}");
        assert!(info.is_simulator() && card.to_string().parse() == Ok(card));
        launcher.blocks(5).threads(40).launch(())?;
    }
    let few = Simulator::new().card(Card::T4).resident_blocks(3).device()?;
    assert_eq!(load(&few, sums()).plan()?.blocks.count(), 3);
    Ok(())
}

#[test]
fn a_name_is_parsed_loosely() {
    assert_eq!("rtx-5090".parse(), Ok(Card::Rtx5090));
    assert!("V100".parse::<Card>().unwrap_err().to_string().contains("T4, A100, RTX 4090"));
}

#[kernel]
unsafe fn large_array(_: Block, _tile: Shared<u32, 10_000>) {}

#[test]
fn a_shape_is_refused_in_the_cards_words() -> Result<()> {
    let device = on(Card::T4);
    let refusal = |outcome: Result<()>| outcome.unwrap_err().to_string();
    let launcher = load(&device, sums()).threads(1024);
    let text = refusal(launcher.clone().blocks(41).launch(()));
    assert!(text.contains("at most 40 fit on this T4 at once (1 on each of 40"), "{text}");
    let text = refusal(launcher.clone().dynamic_shared(64 << 10).launch(()));
    assert!(text.contains("a block has at most 65536 in all"), "{text}");
    let text = refusal(launcher.cluster(2).launch(()));
    assert!(text.contains("this device (sm_75) allows 1 to 1"), "{text}");

    let launcher = load(&device, large_array()).blocks(1).threads(1);
    launcher.clone().dynamic_shared(20_000).launch(())?;
    let outcome = launcher.dynamic_shared(30_000).launch(());
    let Err(Error::Plan { problem, .. }) = outcome else { panic!("{outcome:?}") };
    assert!(matches!(problem, PlanError::SharedMemory { fixed: 42_000.., most: 65_536, .. }));
    Ok(())
}

#[kernel]
unsafe fn large_array_in_a_grid(grid: &mut Grid, _tile: Shared<u32, 10_000>) {
    grid.sync();
}

#[kernel]
unsafe fn two_large_arrays(_: Block, _first: Shared<u32, 10_000>, _second: Shared<u32, 2000>) {}

#[kernel(min_arch = 90)]
unsafe fn every_array(
    _: Block,
    _: &mut Cluster,
    _: &mut Pipeline<u32, 2>,
    _: Mbarriers<3>,
    _: Shared<u8, 5>,
) {
}

#[test]
fn static_arrays_take_a_cards_shared_memory() -> Result<()> {
    let resident = Card::ALL.iter().map(|&card| {
        Ok(load(&on(card), large_array_in_a_grid()).threads(32).plan()?.resident_blocks)
    });
    assert_eq!(resident.collect::<Result<Vec<_>>>()?, [40, 324, 256, 660, 740, 340]);
    let launcher = load(&on(Card::T4), large_array_in_a_grid()).threads(32);
    let text = launcher.blocks(41).launch(()).unwrap_err().to_string();
    assert!(text.contains("at most 40 fit on this T4 at once"), "{text}");

    let launcher = load(&on(Card::Rtx5090), every_array()).blocks(1).threads(64);
    let most = launcher.max_dynamic_shared();
    launcher.clone().dynamic_shared(most).launch(())?;
    assert!(matches!(launcher.dynamic_shared(most + 1).plan(), Err(Error::Plan { .. })));

    let error = on(Card::H100).load(&Ptx::NONE)?.kernel(two_large_arrays())?.plan().unwrap_err();
    assert!(matches!(error, Error::Driver { code: 218, .. }), "{error}");
    assert!(error.to_string().contains("a block has at most 49152"), "{error}");
    Ok(())
}

#[kernel(min_arch = 90)]
unsafe fn marked(_: Block) {}

/// These do not say what they need.
#[kernel]
unsafe fn clustered(_: Block, _cluster: &mut Cluster) {}

#[kernel]
unsafe fn with_mbarrier(block: Block, room: Mbarriers<1>, how: u32) {
    let [mut barrier] = room.init(block, [1]);
    match how {
        0 => _ = barrier.arrive(),
        1 => _ = barrier.arrive_times(1),
        _ => return assert!(!barrier.try_wait()),
    }
    barrier.wait();
}

#[test]
fn instructions_that_a_card_lacks_are_refused() {
    let needs = |card| {
        let device = on(card);
        let mbarrier = |how| load(&device, with_mbarrier()).blocks(1).threads(1).launch((how,));
        [
            device.load(&Ptx::NONE).unwrap().kernel(marked()).map(drop),
            load(&device, clustered()).blocks(1).launch(()),
            mbarrier(0),
            mbarrier(1),
            mbarrier(2),
        ]
        .map(|outcome| match outcome {
            Ok(()) => 0,
            Err(Error::OldCard { needs, .. }) => needs,
            Err(other) => panic!("{other}"),
        })
    };
    assert_eq!(needs(Card::T4), [90, 90, 80, 80, 80]);
    assert_eq!(needs(Card::Rtx4090), [90, 90, 0, 90, 90]);
    assert_eq!(needs(Card::Rtx5090), [0; 5]);
}
