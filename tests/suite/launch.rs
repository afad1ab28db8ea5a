//! The launcher's checks.

use crate::{
    Rig,
    barrier::{ring_faults, rounds},
    cases,
    outcome::assert_says,
};
use anyhow::Result;
use gridsync::{
    Ops, Simulator,
    launch::{ArgumentProblem, Error, PlanError, Ptx, RawBuffer, View, ViewMut},
};
use gridsync_device::{Kernel, Launch};
use gridsync_test_kernels::{
    barrier::{CROSS_REDUCING, Ring, count_and_exit, guarded_reverse, ring},
    failure::two_stages,
    memory::to_bytes,
    reduce::stirred,
};

cases! {
    Both: the_largest_grid_runs_and_one_more_is_refused, bad_shapes_are_refused, bad_buffers_are_refused,
        bad_sizes_are_errors, a_scope_cannot_wait_for_itself, threads_share_a_device_in_turn, a_graph_replays_with_no_reset,
        a_kernel_gets_only_its_views, views_of_bytes_share_a_word, bad_views_are_refused, a_call_runs_on_another_thread,
        overlapping_launches_keep_their_order, enqueued_work_can_be_left, multiprocessors_can_be_left_free,
        a_plan_gives_the_registers;
    Gpu: an_array_declared_after_a_branch_is_refused, ptx_from_other_source_is_refused;
    // Not under the sanitizers, to which a launch that the driver refuses is an error.
    Simulator: overlapping_grids_keep_their_order;
    LargeGpu: overlapping_grids_keep_their_order, only_an_entry_that_waits_may_start_early;
}

fn enqueued_work_can_be_left(rig: &Rig) -> Result<()> {
    let (mut x, mut y) = (rig.device.upload(&[1i64, 0, 0])?, rig.device.zeros(3)?);
    // More than a batch of those that the device keeps, each with scratch memory of its own.
    let launches = 70;
    for _ in 0..launches {
        // SAFETY: both buffers outlive the work, and only this stream uses them until it has ended.
        unsafe { rig.ops.cumsum_call(&x, &mut y)?.enqueue() }?;
        std::mem::swap(&mut x, &mut y);
    }
    while !rig.device.is_idle()? {}
    assert_eq!(x.to_vec()?, [1, launches, launches * (launches + 1) / 2]);
    Ok(rig.device.finish()?)
}

fn multiprocessors_can_be_left_free(rig: &Rig) -> Result<()> {
    let all = rig.device.info().multiprocessors;
    let rest = Rig::on(rig.device.leaving_free(all - 2)?, None, true)?;
    assert_eq!(rest.kernel(ring())?.plan()?.blocks.count(), 2);
    let refusal = rest.kernel(ring())?.blocks(3).plan().unwrap_err();
    assert!(matches!(refusal, Error::Plan { problem: PlanError::TooManyBlocks { .. }, .. }));
    let (x, mut y) = (rig.device.upload(&[2.0f32; 9000])?, rig.device.upload(&[9.0; 9000])?);
    Ops::new(&rest.device)?.center(&x, &mut y)?;
    assert_eq!(y.to_vec()?, [0.0; 9000]);
    assert!(matches!(rig.device.leaving_free(all), Err(Error::NoneLeft { .. })));
    Ok(())
}

fn a_plan_gives_the_registers(rig: &Rig) -> Result<()> {
    let plan = rig.kernel(ring())?.plan()?;
    assert_eq!(plan.registers.is_some_and(|it| (8..256).contains(&it)), rig.simulator.is_none());
    assert_eq!(plan.local_bytes.is_some(), rig.simulator.is_none());
    Ok(())
}

fn the_largest_grid_runs_and_one_more_is_refused(rig: &Rig) -> Result<()> {
    let roomy = rig.kernel(ring())?.max_dynamic_shared().min(100 << 10);
    for (threads, shared) in [(32, 0), (256, 0), (rig.size(1024, 64), 0), (256, roomy)] {
        let launcher = rig.kernel(ring())?.threads(threads).dynamic_shared(shared);
        let most = launcher.plan()?.resident_blocks;
        assert_eq!(launcher.plan()?.blocks.count(), most);
        let mut slots = rig.device.zeros(((most + 1) * threads) as usize)?;
        rig.faultless(|faults| launcher.launch((&mut slots, faults, rounds(rig.size(20, 1)))))?;

        let refusal = rig
            .faults(|faults| launcher.blocks(most + 1).launch((&mut slots, faults, rounds(1))))
            .unwrap_err();
        assert!(matches!(refusal, Error::Plan { problem: PlanError::TooManyBlocks { .. }, .. }));
        let text = refusal.to_string();
        assert_says(&text, &[&format!("{} blocks", most + 1), &format!("at most {most} ")]);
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

fn ptx_from_other_source_is_refused(rig: &Rig) -> Result<()> {
    const TEXT: &str =
        ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry ring()\n{ ret; }";
    // SAFETY: it is never launched.
    let ptx = unsafe { Ptx::new(&[TEXT]) };
    let text = rig.device.load(&ptx)?.kernel(ring()).unwrap_err().to_string();
    assert!(text.contains("other source, or with other cargo features"), "{text}");
    Ok(())
}

fn bad_buffers_are_refused(rig: &Rig) -> Result<()> {
    let (launcher, memory) = (rig.shaped(two_stages(), 1, 4)?, rig.device.zeros::<u32>(16)?);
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
    let call = rig.shaped(two_stages(), 1, 4)?.call((&mut slots, &mut out, 0))?;
    assert!(matches!(rig.device.scope(|_| call.run()), Err(Error::InsideScope)));
    let other = Simulator::new().device()?;
    assert!(matches!(other.scope(|queue| queue.push(&call)), Err(Error::ForeignCall)));
    Ok(call.run()?)
}

/// One workspace, from four threads at once.
fn threads_share_a_device_in_turn(rig: &Rig) -> Result<()> {
    let times = rig.size(50, 3);
    std::thread::scope(|scope| {
        for blocks in [2, 3, 4, rig.blocks()] {
            let faults = move || ring_faults(rig, blocks, 64, rounds(times)).unwrap();
            scope.spawn(move || (0..times).for_each(|_| assert_eq!(faults(), 0)));
        }
    });
    Ok(())
}

fn a_graph_replays_with_no_reset(rig: &Rig) -> Result<()> {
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

fn a_kernel_gets_only_its_views(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&[50.0f32, 1.0, 2.0, 6.0, 50.0])?;
    let mut y = rig.device.upload(&[9.0f32; 8])?;
    rig.ops.center(x.view(1..=3)?, y.view_mut(1..4)?)?;
    assert_eq!(y.to_vec()?, [9.0, -2.0, -1.0, 3.0, 9.0, 9.0, 9.0, 9.0]);

    // Two parts of one buffer in one call, and parts of those.
    let (left, mut right) = y.split_at_mut(4)?;
    assert_eq!((left.len(), right.len()), (4, 4));
    rig.ops.center(View::of(&left, 2..)?, ViewMut::of(&mut right, 1..3)?)?;
    rig.ops.center(View::of(&left, 4..)?, ViewMut::of(&mut right, ..0)?)?;
    assert_eq!(y.to_vec()?, [9.0, -2.0, -1.0, 3.0, 9.0, -2.0, 2.0, 9.0]);

    // Both written.
    let mut words = rig.device.upload(&[1u32; 10])?;
    let (slots, out) = words.view_mut(1..9)?.split_at(4)?;
    rig.shaped(two_stages(), 2, 2)?.launch((slots, out, 0))?;
    assert_eq!(words.to_vec()?, [1, 7, 7, 7, 7, 7, 7, 7, 7, 1]);

    // An empty one, at the other's address.
    let (empty, slots) = words.view_mut(..4)?.split_at(0)?;
    rig.shaped(two_stages(), 2, 2)?.launch((slots, empty, 0))?;
    assert_eq!(words.to_vec()?[0], 7);
    Ok(())
}

/// The kernel stores 16 bytes at once where it can.
fn views_of_bytes_share_a_word(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&Vec::from_iter(0..64u32))?;
    let (mut y, copy) = (rig.device.upload(&[99u8; 64])?, rig.shaped(to_bytes(), 2, 32)?);
    let (left, right) = y.view_mut(1..62)?.split_at(22)?;
    copy.launch((x.view(23..62)?, right))?;
    copy.launch((x.view(1..23)?, left))?;
    assert_eq!(
        y.to_vec()?,
        Vec::from_iter((0..64).map(|i| if (1..62).contains(&i) { i } else { 99 }))
    );
    Ok(())
}

fn bad_views_are_refused(rig: &Rig) -> Result<()> {
    let mut buffer = rig.device.zeros::<u32>(8)?;
    let (start, end) = (5, 2);
    for (error, words) in [
        (buffer.view(6..9).unwrap_err(), "3 elements from index 6 do not fit in a buffer of 8"),
        (buffer.view(9..).unwrap_err(), "from index 9 do not fit in a buffer of 8"),
        (buffer.view_mut(..=usize::MAX).unwrap_err(), "do not fit in a buffer of 8"),
        (buffer.split_at_mut(9).unwrap_err(), "9 elements from index 0"),
        (View::of(&buffer.view(..4)?, 2..5).unwrap_err(), "in a buffer of 4"),
        (buffer.view(start..end).unwrap_err(), "the range 5..2 ends before it starts"),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }

    let (launcher, lent) = (rig.shaped(two_stages(), 1, 4)?, rig.device.lend(&mut buffer));
    launcher.launch((lent.view(..4)?, lent.view(4..)?, 0))?;
    assert!(matches!(
        launcher.launch((lent.view(..4)?, lent.view(3..7)?, 0)),
        Err(Error::Argument { argument: 2, problem: ArgumentProblem::Overlaps { other: 1 }, .. })
    ));
    let other = Simulator::new().device()?;
    assert!(matches!(
        launcher.launch((other.lend(&mut buffer).view(..4)?, rig.device.scratch(4)?, 0)),
        Err(Error::Argument { argument: 1, problem: ArgumentProblem::WrongDevice, .. })
    ));
    Ok(())
}

fn a_call_runs_on_another_thread(rig: &Rig) -> Result<()> {
    let (mut count, mut faults) = (rig.device.zeros(1)?, rig.device.zeros(1)?);
    let launcher = rig.kernel(count_and_exit())?;
    let call = launcher.blocks(3).threads(32).call((&mut count, &mut faults))?;
    let graph = rig.device.graph([call.clone(), call.clone()])?;
    std::thread::scope(|scope| {
        for call in [call.clone(), call, graph.clone(), graph] {
            scope.spawn(move || call.run().unwrap());
        }
    });
    assert_eq!((count.to_vec()?[0], faults.to_vec()?[0]), (3 * 6, 0));
    Ok(())
}

/// Whether a kernel of `#[kernel]` can start early here.
fn has_overlap(rig: &Rig) -> bool {
    rig.simulator.is_none() && rig.device.info().architecture >= 90
}

/// Each launch reverses what the one before it wrote.
fn overlapping_launches_keep_their_order(rig: &Rig) -> Result<()> {
    let (device, blocks, pairs) = (&rig.device, rig.size(rig.blocks(), 1), rig.size(200, 1));
    let launcher = rig.shaped(guarded_reverse(), blocks, 512)?;
    assert!(!launcher.plan()?.overlapping);
    let (launcher, values) = (launcher.overlapping(), Vec::from_iter(0..blocks * 512));
    for in_graph in [false, true] {
        // Each launch writes a part of its own, which is zero until then.
        let mut memory = device.zeros(values.len() * (2 * pairs + 1))?;
        memory.write(0, &values)?;
        let lent = device.lend(&mut memory);
        let part = |index: usize| lent.view(index * values.len()..(index + 1) * values.len());
        let calls = (0..2 * pairs).map(|index| launcher.call((part(index)?, part(index + 1)?)));
        let calls = calls.collect::<Result<Vec<_>, _>>()?;
        if in_graph {
            device.graph(calls)?.run()?;
        } else {
            device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call)))?;
        }
        assert!(memory.to_vec()?.ends_with(&values));
    }
    assert_eq!(launcher.plan()?.overlapping, has_overlap(rig));
    Ok(())
}

/// Cooperative launches that fill the card, and share one workspace.
fn overlapping_grids_keep_their_order(rig: &Rig) -> Result<()> {
    let (device, launcher) = (&rig.device, rig.kernel(ring())?.threads(64).overlapping());
    let plan = launcher.plan()?;
    assert_eq!(plan.overlapping, has_overlap(rig));
    let mut slots = device.zeros(plan.blocks.count() as usize * 64)?;
    let faults = rig.faults(|faults| {
        let (slots, faults) = (device.lend(&mut slots), device.lend(faults));
        let calls = (0..rig.size(100, 2))
            .map(|offset| launcher.call((slots, faults, Ring { offset, ..rounds(1) })));
        let calls = calls.collect::<Result<Vec<_>, _>>()?;
        device.graph(calls.clone())?.run()?;
        device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call)))
    })?;
    assert_eq!(faults, 0);
    Ok(())
}

const WAIT: &str = "griddepcontrol.wait;";

/// An entry that lets the next start at once, and takes 0.2 ms to add 1 to the first of three words.
/// The second is when it ended, and the third counts those that began before the previous had ended.
fn slow_increment(wait: &str, hopper: bool) -> Ptx {
    let (target, control) = if hopper {
        (90, format!("{wait} griddepcontrol.launch_dependents;"))
    } else {
        (75, String::new())
    };
    let text = format!(
        "
        .version 7.8
        .target sm_{target}
        .address_size 64
        .visible .entry slow(.param .align 8 .b8 launch[{}], .param .u64 words)
        {{
            .reg .pred p;
            .reg .u64 at, began, start, now, count, ended, early;
            ld.param.u64 at, [words];
            mov.u64 began, %globaltimer;
            {control}
            ld.volatile.global.u64 count, [at];
            ld.volatile.global.u64 ended, [at+8];
            setp.lt.u64 p, began, ended;
            selp.u64 early, 1, 0, p;
            red.global.add.u64 [at+16], early;
            mov.u64 start, %globaltimer;
            add.u64 start, start, 200000;
        SPIN:
            mov.u64 now, %globaltimer;
            setp.lt.u64 p, now, start;
            @p bra SPIN;
            add.u64 count, count, 1;
            st.volatile.global.u64 [at], count;
            st.volatile.global.u64 [at+8], now;
            ret;
        }}",
        size_of::<Launch>()
    );
    // SAFETY: only `slow` is looked up in it, with these parameters.
    unsafe { Ptx::new(vec![&*text.leak()].leak()) }
}

/// An entry with no wait would lose increments if it started early. These launches are cooperative,
/// and whether the driver overlaps such launches is its own choice, so that is only printed.
fn only_an_entry_that_waits_may_start_early(rig: &Rig) -> Result<()> {
    // SAFETY: the entry takes a `Launch` and an address, and has no collectives.
    let slow = unsafe { Kernel::<(u64,)>::foreign("slow") };
    for (wait, in_graph) in [("", false), ("", true), (WAIT, false), (WAIT, true)] {
        let module = rig.device.load(&slow_increment(wait, has_overlap(rig)))?;
        let launcher = module.kernel(slow)?.blocks(1).threads(1).overlapping();
        let may_overlap = wait == WAIT && has_overlap(rig);
        assert_eq!(launcher.plan()?.overlapping, may_overlap);
        let words = rig.device.zeros::<u64>(3)?;
        let calls = vec![launcher.call((words.address(),))?; 20];
        if in_graph {
            rig.device.graph(calls)?.run()?;
        } else {
            rig.device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call)))?;
        }
        let words = words.to_vec()?;
        assert_eq!(words[0], 20);
        if may_overlap {
            let way = match (in_graph, launcher.plan()?.overlapping) {
                (true, _) => "in a graph",
                (false, true) => "accepted in a stream",
                (false, false) => "refused in a stream",
            };
            eprintln!("cooperative overlap {way}: {} of 19 began early", words[2]);
        } else {
            assert_eq!(words[2], 0);
        }
    }
    Ok(())
}
