//! Small litmus tests, through the runner of `./x litmus`. Each comes with its synchronisation and
//! without.

#[path = "../../examples/litmus/interpret.rs"]
mod interpret;
#[path = "../../examples/litmus/memory.rs"]
mod memory;
#[path = "../../examples/litmus/observe.rs"]
mod observe;
#[path = "../../examples/litmus/parse.rs"]
mod parse;
#[path = "../../examples/litmus/program.rs"]
mod program;
#[path = "../../examples/litmus/tokens.rs"]
mod tokens;

#[derive(Debug, PartialEq)]
enum Outcome {
    Produced,
    Race,
    Never,
}
use Outcome::{Never, Produced, Race};

/// Each thread is its block and its GPU, and its instructions with `;` between them.
fn text(threads: &[(u32, u32, &str)], clause: &str) -> String {
    let heads =
        (0..).zip(threads).map(|(n, (block, gpu, _))| format!("P{n}@cta {block},gpu {gpu}"));
    let mut rows = vec![heads.collect::<Vec<_>>().join(" | ")];
    for row in 0..8 {
        let cells = threads.iter().map(|thread| thread.2.split(';').nth(row).unwrap_or(""));
        rows.push(cells.collect::<Vec<_>>().join(" | "));
    }
    format!("PTX case\n\"A title\"\n{{ a=0; P0:r9=5 }}\n{};\n{clause}", rows.join(";\n"))
}

fn run(threads: &[(u32, u32, &str)], outcome: &str) -> Outcome {
    let test = parse::parse(&text(threads, &format!("exists ({outcome})"))).unwrap();
    match observe::observe(&test, 300).unwrap() {
        seen if seen.outcome => Produced,
        seen if seen.raced > 0 => Race,
        seen => {
            assert!(seen.ended > 0 && seen.stuck == 0, "{seen:?}");
            Never
        }
    }
}

/// Threads in blocks of their own.
fn apart<const N: usize>(code: [&str; N], outcome: &str) -> Outcome {
    run(&Vec::from_iter((0..).zip(code).map(|(block, code)| (block, 0, code))), outcome)
}

#[test]
fn a_message_needs_a_release_and_an_acquire() {
    let pass = |send: &str, receive: &str| {
        let (send, receive) =
            (format!("st.relaxed.gpu a, 1; {send}"), format!("{receive}; ld.relaxed.gpu r1, a"));
        apart([&send, &receive], "P1:r0 >= 1 /\\ P1:r1 == 0")
    };
    let (release, acquire) = ("st.release.gpu b, 1", "ld.acquire.gpu r0, b");
    assert_eq!(pass(release, acquire), Never);
    assert_eq!(pass("st.relaxed.gpu b, 1", acquire), Produced);
    assert_eq!(pass(release, "ld.relaxed.gpu r0, b"), Produced);
    assert_eq!(pass(release, "ld.relaxed.gpu r0, b; fence.acq_rel.gpu"), Never);
    assert_eq!(pass(release, "ld.relaxed.gpu r0, b; fence.acq_rel.cta"), Produced);
    assert_eq!(pass("st.release.cta b, 1", acquire), Race);
    // The patterns that have no fence.
    assert_eq!(pass("st.release.gpu b, 0; st.relaxed.gpu b, 1", acquire), Never);
    assert_eq!(pass(release, "ld.relaxed.gpu r0, b; ld.acquire.gpu r2, b"), Never);
    assert_eq!(pass(release, "ld.relaxed.gpu r0, b; ld.acquire.gpu r2, c"), Produced);
}

#[test]
fn only_sequential_fences_stop_both_threads_missing_the_other() {
    let both_miss = |fence: &str| {
        let side =
            |mine, other| format!("st.relaxed.gpu {mine}, 1; {fence}; ld.acquire.gpu r0, {other}");
        apart([&side("a", "b"), &side("b", "a")], "0:r0 = 0 /\\ 1:r0 = 0")
    };
    let fences = ["fence.sc.gpu", "fence.sc.cta", "fence.acq_rel.gpu"];
    assert_eq!(fences.map(both_miss), [Never, Produced, Produced]);
}

#[test]
fn a_word_has_one_order_of_writes_which_need_not_be_that_of_time() {
    let twice = "ld.relaxed.gpu r0, a; ld.relaxed.gpu r1, a";
    let readers = ["st.relaxed.gpu a, 1", "st.relaxed.gpu a, 2", twice, twice];
    assert_eq!(apart(readers, "2:r0 = 1 /\\ 2:r1 = 2 /\\ 3:r0 = 2 /\\ 3:r1 = 1"), Never);
    let crossed =
        ["st.relaxed.gpu a, 1; st.relaxed.gpu b, 2", "st.relaxed.gpu b, 1; st.relaxed.gpu a, 2"];
    assert_eq!(apart(crossed, "a == 1 /\\ b == 1"), Produced);
    let counted =
        ["atom.relaxed.gpu.add r0, a, 1; red.relaxed.gpu.xor a, 8", "st.relaxed.gpu a, 4"];
    assert_eq!(apart(counted, "0:r0 == 0 /\\ not (a == 4 \\/ a == 12)"), Never);
}

#[test]
fn what_a_thread_has_read_is_passed_on_with_its_release() {
    let relay = |order: &str| {
        let middle = format!("ld.relaxed.gpu r0, a; st.{order}.gpu b, r0");
        let last = "LC0:; ld.acquire.gpu r0, b; ld.relaxed.gpu r1, a";
        apart(["st.relaxed.gpu a, 1", &middle, last], "P2:r0 == 1 /\\ P2:r1 == 0")
    };
    assert_eq!([relay("release"), relay("relaxed")], [Never, Produced]);
}

#[test]
fn a_second_gpu_needs_the_systems_scope() {
    let pass = |scope: &str| {
        let send = format!("st.weak a, r9; st.release.{scope} b, 1");
        let receive = format!("LC0:; ld.acquire.{scope} r0, b; beq r0, 0, LC0; ld.weak r1, a");
        run(&[(0, 0, &send), (0, 1, &receive)], "P1:r1 != 5")
    };
    assert_eq!([pass("sys"), pass("gpu")], [Never, Race]);
}

#[test]
fn loops_of_weak_loads_take_turns() {
    let wait = |word| format!("LC0:; ld.weak r0, {word}; beq r0, 0, LC0");
    let (first, second) = (wait("a") + "; st.weak b, 1", format!("st.weak a, 1; {}", wait("b")));
    assert_eq!(apart([&first, &second], "P1:r0 == 1"), Race);
}

#[test]
fn a_barrier_orders_the_threads_that_give_it_one_id() {
    let meet = |first: &str, second: &str| {
        let (write, read) = (format!("st.weak a, 1; {first}"), format!("{second}; ld.weak r0, a"));
        run(&[(0, 0, &write), (0, 0, &read)], "P1:r0 == 0")
    };
    assert_eq!(meet("bar.cta.arrive 1", "bar.cta.sync 1"), Never);
    assert_eq!(meet("bar.cta.sync 1, r9", "bar.cta.sync 1, 5, 2"), Never);
    assert_eq!(meet("bar.cta.sync 1, r9", "bar.cta.sync 1, 4"), Race);
}

#[test]
fn a_clause_says_which_outcome_is_in_question() {
    let claims = |clause| {
        let test = parse::parse(&text(&[(0, 0, "mul r0, r9, -2")], clause)).unwrap();
        (test.claims_outcome, observe::observe(&test, 1).unwrap().outcome)
    };
    assert_eq!(claims("exists (0:r0 == -10)"), (true, true));
    assert_eq!(claims("locations [a;] (* note *) ~exists (0:r0 == -10)"), (false, true));
    assert_eq!(claims("forall (0:r0 < 0)"), (false, false));
    assert_eq!(claims("filter (a == 1) exists (0:r0 < 0)"), (true, false));
}

#[test]
fn a_file_that_cannot_be_run_has_a_reason() {
    let reason = |code| parse::parse(&text(&[(0, 0, code)], "exists (a == 1)")).err().unwrap();
    assert!(reason("tld.weak r0, a").contains("proxy"));
    assert!(reason("ld.release.gpu r0, a").contains("`ld.release.gpu`"));
    assert!(reason("st.weak a").contains("expected a name, and found `;`"));
    let quorum = text(&[(0, 0, "bar.cta.sync 1, 1, 2"); 3], "exists (a == 1)");
    let error = observe::observe(&parse::parse(&quorum).unwrap(), 1).unwrap_err();
    assert!(error.to_string().contains("a barrier that PTX lacks"));
}
