//! A kernel's timeline, and its outbox.

use crate::{Rig, cases, failure::line_of};
use anyhow::Result;
use gridsync::launch::Error;
use gridsync_test_kernels::observed::*;

cases! {
    Both: a_timeline_has_every_span_and_wait, a_full_timeline_is_reported, only_a_marked_kernel_is_traced,
        spans_that_cross_get_rows_of_their_own, an_inbox_fills_while_the_kernel_runs;
}

const ALL: &str = "all \"of\"\\ it\n";

fn a_timeline_has_every_span_and_wait(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(spans(), 3, 40)?;
    launcher.launch((1, 1))?;
    let timeline = launcher.trace((4, 1), 9)?;
    assert!(!timeline.is_truncated() && timeline.spans().len() == 3 * 9);
    for (block, spans) in (0..).zip(timeline.spans().chunks(9)) {
        assert!(spans.iter().all(|span| (span.block, span.warp) == (block, 1)));
        assert_eq!(&*spans[0].name, ALL);
        for (round, wait) in spans[1..].chunks(2).map(|pair| (&pair[0], &pair[1])) {
            assert_eq!(
                (&*round.name, round.is_wait, round.line),
                ("round", false, line_of(SOURCE, "round"))
            );
            assert_eq!(
                (&*wait.name, wait.is_wait, wait.line),
                ("grid.sync", true, line_of(SOURCE, "sync"))
            );
            let times = [
                spans[0].start_ns,
                round.start_ns,
                wait.start_ns,
                wait.end_ns,
                round.end_ns,
                spans[0].end_ns,
            ];
            assert!(times.is_sorted() && times[0] < times[5], "{times:?}");
        }
    }
    // The recording warp does not poll, but its waits still last until block 1 has slept.
    let (early, late) = (&timeline.spans()[1..9], &timeline.spans()[10..18]);
    for (early, late) in early.chunks(2).zip(late.chunks(2)) {
        assert!(
            early[1].end_ns > late[0].start_ns.midpoint(late[1].start_ns),
            "{early:?} {late:?}"
        );
    }
    let table = timeline.to_string();
    assert!(
        table.lines().any(|row| row.starts_with("round ") && row.contains("block 1 (")),
        "{table}"
    );

    let mut text = Vec::new();
    timeline.write_trace(&mut text)?;
    let trace: serde_json::Value = serde_json::from_slice(&text)?;
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!((events.len(), events[3]["name"].as_str()), (3 + 27, Some(ALL)));
    Ok(())
}

fn spans_that_cross_get_rows_of_their_own(rig: &Rig) -> Result<()> {
    let mut text = Vec::new();
    rig.shaped(replaces_spans(), 2, 32)?.trace((), 20)?.write_trace(&mut text)?;
    let trace: serde_json::Value = serde_json::from_slice(&text)?;
    let events = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let ns = |time: &serde_json::Value| (time.as_f64().unwrap() * 1e3).round() as u64;
    let spans: Vec<_> = events
        .map(|it| (it["tid"].as_u64(), ns(&it["ts"]), ns(&it["ts"]) + ns(&it["dur"])))
        .collect();
    assert_eq!(spans.len(), 2 * (5 + 7));
    for (a, b) in spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b))) {
        assert!(!(a.0 == b.0 && a.1 < b.1 && b.1 < a.2 && a.2 < b.2), "{a:?} crosses {b:?}");
    }
    Ok(())
}

fn a_full_timeline_is_reported(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(spans(), 3, 32)?;
    for room in [0, 8] {
        let timeline = launcher.trace((4, 9), room)?;
        assert!(timeline.is_truncated() && timeline.to_string().contains("cut short"));
        // Nothing has run over into the next block's.
        assert_eq!(timeline.spans().len(), 3 * room as usize);
        assert!(timeline.spans().iter().step_by(8).all(|span| &*span.name == ALL));
    }
    Ok(())
}

fn only_a_marked_kernel_is_traced(rig: &Rig) -> Result<()> {
    let error = rig.kernel(posts())?.trace((&rig.device.inbox(0)?,), 1).unwrap_err();
    assert!(error.to_string().contains("#[kernel(timeline)]"), "{error}");
    Ok(())
}

fn an_inbox_fills_while_the_kernel_runs(rig: &Rig) -> Result<()> {
    let (launcher, inbox) = (rig.shaped(posts(), 2, 32)?, rig.device.inbox(70)?);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| launcher.launch((&inbox,)));
        while (0..70).any(|i| inbox.get(i) != Some(i as u32 + 1)) && !running.is_finished() {
            std::thread::yield_now();
        }
        rig.device.cancel();
        assert!(matches!(running.join().unwrap(), Err(Error::Cancelled)));
    });
    assert_eq!([inbox.get(69), inbox.get(70)], [Some(70), None]);
    Ok(())
}
