//! The launcher's checks.

use crate::{Rig, barrier::rounds, cases};
use anyhow::Result;
use gridsync::{
    Simulator,
    launch::{ArgumentProblem, Error, PlanError, Ptx, RawBuffer},
};
use gridsync_device::Kernel;
use gridsync_test_kernels::{barrier::ring, failure::two_stages, reduce::stirred};

cases! {
    Both: the_largest_grid_runs_and_one_more_is_refused, bad_shapes_are_refused, bad_buffers_are_refused,
        bad_sizes_are_errors, a_scope_cannot_wait_for_itself, threads_share_a_device_in_turn, a_graph_replays_with_no_reset;
    Gpu: an_array_declared_after_a_branch_is_refused;
}

fn the_largest_grid_runs_and_one_more_is_refused(rig: &Rig) -> Result<()> {
    let roomy = rig.kernel(ring())?.max_dynamic_shared().min(100 << 10);
    for (threads, shared) in [(32, 0), (256, 0), (rig.size(1024, 64), 0), (256, roomy)] {
        let launcher = rig.kernel(ring())?.threads(threads).dynamic_shared(shared);
        let most = launcher.plan()?.resident_blocks;
        assert_eq!(launcher.plan()?.blocks.count(), most);
        let mut slots = rig.device.zeros(((most + 1) * threads) as usize)?;
        assert_eq!(
            rig.faults(|faults| launcher.launch((&mut slots, faults, rounds(rig.size(20, 1)))))?,
            0
        );

        let refusal = rig
            .faults(|faults| launcher.blocks(most + 1).launch((&mut slots, faults, rounds(1))))
            .unwrap_err();
        assert!(matches!(refusal, Error::Plan { problem: PlanError::TooManyBlocks { .. }, .. }));
        let text = refusal.to_string();
        assert!(
            text.contains(&format!("{} blocks", most + 1))
                && text.contains(&format!("at most {most} ")),
            "{text}"
        );
    }
    Ok(())
}

fn bad_shapes_are_refused(rig: &Rig) -> Result<()> {
    let launcher = || rig.kernel(stirred()).unwrap();
    for (launcher, words) in [
        (launcher().threads(513), "allow 1 to 512"),
        (launcher().threads(0), "blocks of 0 threads"),
        (launcher().threads((1, 1, 65)), "64 along z"),
        (launcher().blocks(0), "at least one block"),
        (launcher().blocks((u32::MAX, u32::MAX)), "at most"),
        (launcher().dynamic_shared(usize::MAX), "dynamic shared memory"),
        (launcher().cluster(9), "clusters of 9"),
    ] {
        let text = launcher.plan().unwrap_err().to_string();
        assert!(text.starts_with("cannot launch `stirred` ") && text.contains(words), "{text}");
    }
    // SAFETY: no module has an entry of this name.
    let absent = unsafe { Kernel::<()>::foreign("absent") };
    assert!(matches!(rig.kernel(absent), Err(Error::UnknownKernel { kernel: "absent", .. })));
    Ok(())
}

fn an_array_declared_after_a_branch_is_refused(rig: &Rig) -> Result<()> {
    const TEXT: &str = "
        .version 7.0
        .target sm_75
        .address_size 64
        .visible .entry late()
        {
            .reg .pred p;
            .reg .u32 thread;
            mov.u32 thread, %tid.x;
            setp.eq.u32 p, thread, 0;
            @p bra END;
            { .shared .align 16 .b8 gridsync_array[8]; }
        END:
            ret;
        }";
    // SAFETY: it is never launched.
    let (ptx, late) = unsafe { (Ptx::new(&[TEXT]), Kernel::<()>::foreign("late")) };
    let outcome = rig.device.load(&ptx)?.kernel(late);
    assert!(matches!(outcome, Err(Error::LateSharedArray { kernel: "late" })));
    Ok(())
}

fn bad_buffers_are_refused(rig: &Rig) -> Result<()> {
    let (launcher, memory) =
        (rig.kernel(two_stages())?.blocks(1).threads(4), rig.device.zeros::<u32>(16)?);
    // SAFETY: each lies within `memory`, or is refused before any launch.
    let raw = |offset| unsafe { RawBuffer::<u32>::new(memory.address() + offset, 4) };
    let problem = |outcome| match outcome {
        Err(Error::Argument { argument: 2, problem, .. }) => Some(problem),
        Ok(()) => None,
        Err(other) => panic!("{other}"),
    };
    let second_at = |offset| problem(launcher.launch((&mut raw(0), &mut raw(offset), 0)));
    assert_eq!(second_at(16), None);
    assert_eq!(second_at(12), Some(ArgumentProblem::Overlaps { other: 1 }));
    assert!(matches!(second_at(18), Some(ArgumentProblem::Misaligned { alignment: 4, .. })));

    let other = Simulator::new().device()?;
    let (mut mine, mut theirs) = (rig.device.zeros(4)?, other.zeros(4)?);
    let wrong = Some(ArgumentProblem::WrongDevice);
    assert_eq!(problem(launcher.launch((&mut raw(0), other.lend(&mut mine), 0))), wrong);
    if rig.simulator.is_none() {
        assert_eq!(problem(launcher.launch((&mut raw(0), &mut theirs, 0))), wrong);
    }
    Ok(())
}

fn bad_sizes_are_errors(rig: &Rig) -> Result<()> {
    assert!(matches!(rig.device.zeros::<u64>(usize::MAX), Err(Error::OutOfMemory { .. })));
    if rig.size(true, rig.simulator.is_some()) {
        assert!(matches!(rig.device.zeros::<u8>(1 << 50), Err(Error::OutOfMemory { .. })));
    }
    let mut buffer = rig.device.upload(&[1u32, 2, 3])?;
    assert!(matches!(
        buffer.write(2, &[0, 0]),
        Err(Error::OutOfRange { start: 2, len: 2, buffer: 3 })
    ));
    assert!(matches!(buffer.read(usize::MAX, &mut [0]), Err(Error::OutOfRange { .. })));
    assert_eq!(buffer.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn a_scope_cannot_wait_for_itself(rig: &Rig) -> Result<()> {
    let (mut slots, mut out) = (rig.device.zeros(4)?, rig.device.zeros(4)?);
    let call = rig.kernel(two_stages())?.blocks(1).threads(4).call((&mut slots, &mut out, 0))?;
    assert!(matches!(rig.device.scope(|_| call.run()), Err(Error::InsideScope)));
    let other = Simulator::new().device()?;
    assert!(matches!(other.scope(|queue| queue.push(&call)), Err(Error::ForeignCall)));
    Ok(call.run()?)
}

/// One workspace, from four threads at once.
fn threads_share_a_device_in_turn(rig: &Rig) -> Result<()> {
    std::thread::scope(|scope| {
        let work = |blocks| {
            scope.spawn(move || {
                for _ in 0..rig.size(50, 3) {
                    assert_eq!(
                        crate::barrier::ring_faults(rig, blocks, 64, rounds(rig.size(50, 3)))
                            .unwrap(),
                        0
                    );
                }
            })
        };
        for blocks in [2, 3, 4, rig.blocks()] {
            work(blocks);
        }
    });
    Ok(())
}

fn a_graph_replays_with_no_reset(rig: &Rig) -> Result<()> {
    use gridsync_test_kernels::barrier::{CROSS_REDUCING, Ring, count_and_exit};

    let (device, blocks, replays) = (&rig.device, rig.blocks(), rig.size(1000, 10));
    let (mut slots, mut count) = (device.zeros(blocks as usize * 64)?, device.zeros(1)?);
    let faults = rig.faults(|faults| {
        let (slots, faults) = (device.lend(&mut slots), device.lend(faults));
        let ring = rig.kernel(ring())?.threads(64);
        let reducing = Ring { crossing: CROSS_REDUCING, offset: 7, ..rounds(1) };
        let graph = device.graph([
            ring.clone().blocks(blocks).call((slots, faults, rounds(1)))?,
            rig.kernel(count_and_exit())?.blocks(3).call((&mut count, faults))?,
            ring.blocks(blocks - 1).call((slots, faults, reducing))?,
        ])?;
        device.scope(|queue| (0..replays).try_for_each(|_| queue.push(&graph)))
    })?;
    assert_eq!((faults, count.to_vec()?[0]), (0, 3 * replays));
    Ok(())
}
