//! What the compilers emit, checked without a GPU: orderings and scopes in the PTX, and for each
//! architecture, that everything assembles and what the machine code does.

mod drafts;
mod instructions;
mod toolkit;

use anyhow::Result;
use drafts::jobs_assemble;
use gridsync::{
    PTX as SHIPPED,
    launch::{Dim, backend::Shape},
};
use gridsync_device::abi::{CREW_BARRIER_MARK, CREWS_MARK, Method};
use gridsync_test_kernels::{PROBE_PTX as PROBE, PTX as TESTS};
use libtest_mimic::{Arguments, Trial};
use toolkit::{Code, assemble, assemble_with};

/// Whether all the kernels were built for this architecture. If not, the probe's may have been.
fn is_whole(sm: u32) -> bool {
    TESTS.architectures().contains(&sm)
}

/// The PTX of the test kernels, or of the probe's.
fn tests(sm: u32) -> &'static str {
    if is_whole(sm) { TESTS } else { PROBE }.text(sm).expect("the architecture was compiled")
}

/// That, and the PTX of the shipped kernels if there is any.
fn modules(sm: u32) -> impl Iterator<Item = &'static str> {
    [tests(sm)].into_iter().chain(SHIPPED.text(sm).filter(|_| is_whole(sm)))
}

fn entry(architecture: u32, name: &str) -> Code {
    let text = tests(architecture);
    if cfg!(feature = "nvvm") {
        // The unaligned block barrier stands where the checks look for the aligned one.
        return Code::of_entry(&text.replace("barrier.sync 0", "bar.sync 0"), name);
    }
    Code::of_entry(text, name)
}

/// The one-sided fence is an illegal instruction before sm_90.
fn acquire_fence(architecture: u32) -> &'static str {
    if architecture >= 90 { "fence.acquire.gpu" } else { "fence.acq_rel.gpu" }
}

fn release_fence(architecture: u32) -> &'static str {
    if architecture >= 90 { "fence.release.gpu" } else { "fence.acq_rel.gpu" }
}

const ARRIVAL: &str = "red.relaxed.gpu.global.add.u32";
/// The write of a tagged word.
const POST: &str = "red.relaxed.gpu.global.max.u64";

fn the_barrier_releases_and_acquires(sm: u32) -> Result<()> {
    let code = entry(sm, "barriers");
    code.assert_order(&["bar.sync 0", release_fence(sm), ARRIVAL, "ld.relaxed.gpu.global"]);
    // The first block barrier is the entry's.
    assert_eq!(
        [code.count("bar.sync 0"), code.count(ARRIVAL), code.count("barrier.sync")],
        [3, 1, 0]
    );
    // One is the release, and the rest acquire.
    let acquires = code.count(acquire_fence(sm)) - usize::from(sm < 90);
    assert!(acquires > 0 && code.count("fence") == 1 + acquires);
    assert_eq!(code.count("ld.acquire"), 0);
    Ok(())
}

/// After one, the compiler may copy a declaration, and threads then use different arrays.
fn shared_arrays_are_declared_before_any_branch(sm: u32) -> Result<()> {
    let mut arrays = 0;
    for body in modules(sm).flat_map(|text| text.split(".entry ")) {
        if let Some((before, _)) = body.rsplit_once(gridsync_device::abi::SHARED_ARRAY) {
            assert!(!before.contains(" bra"), "{}", body.lines().next().unwrap());
            arrays += 1;
        }
    }
    assert!(arrays > 0);
    Ok(())
}

fn only_the_ordering_all_reduce_has_fences(sm: u32) -> Result<()> {
    let plain = entry(sm, "sums");
    // Two barriers are a round's. One is the entry's, one shares the first tag, and two are for its wrap.
    assert_eq!(
        [plain.count("bar.sync 0"), plain.count("fence"), plain.count("red.release")],
        [6, 0, 0]
    );
    assert_eq!(plain.count(POST), 2);
    entry(sm, "ring").assert_order(&["bar.sync 0", release_fence(sm), POST]);
    Ok(())
}

fn atomics_keep_their_ordering_and_scope(sm: u32) -> Result<()> {
    let code = entry(sm, "pass_messages");
    for start in [
        "ld.acquire.gpu.global",
        "st.release.gpu.global",
        "ld.acquire.cta.global",
        acquire_fence(sm),
    ] {
        assert!(code.count(start) > 0, "no `{start}`");
    }
    for place in ["cta.global", "gpu.global", "sys.global", "cta.shared"] {
        let (integer, float) = (entry(sm, "on_i64"), entry(sm, "on_f64"));
        integer.assert_order(&[
            &format!("red.relaxed.{place}.add.u64"),
            &format!("red.release.{place}.min.s64"),
            &format!("atom.acq_rel.{place}.add.u64"),
            &format!("atom.acquire.{place}.min.s64"),
            &format!("atom.release.{place}.max.s64"),
        ]);
        assert!(float.count(&format!("red.relaxed.{place}.add.f64")) > 0);
        assert!(float.count(&format!("atom.release.{place}.cas.b64")) > 0);
    }
    Ok(())
}

fn a_guarded_barrier_has_one_copy(sm: u32) -> Result<()> {
    let code = entry(sm, "guarded_reverse");
    // The first is the entry's.
    assert_eq!([code.count("bar.sync 0"), code.count("barrier.")], [2, 0]);
    let calls = tests(sm).lines().filter(|line| line.contains("call") && line.contains("4meet,"));
    assert_eq!(calls.count(), 1);
    Ok(())
}

/// Otherwise a panic in any kernel of the crate would cost the context.
fn only_kernels_with_crews_count_as_having_their_barriers(sm: u32) -> Result<()> {
    let mut with_crews = Vec::new();
    for item in tests(sm).split("\n}\n") {
        match item.split_once(".entry ") {
            Some((_, rest)) if rest.contains(CREWS_MARK) => {
                with_crews.extend(rest.split('(').next())
            }
            Some(_) => {}
            None => {
                // A crew's aligned barrier is known by its id, which must therefore be in no register.
                let counted = |line: &&str| {
                    let mut words = line.split_whitespace();
                    matches!(words.next(), Some("barrier.sync" | "bar.sync"))
                        && words.next().is_some_and(|id| id.starts_with('%'))
                };
                assert!(item.lines().filter(counted).all(|line| line.contains(CREW_BARRIER_MARK)));
                assert!(!item.contains(CREWS_MARK));
            }
        }
    }
    assert!(
        with_crews.contains(&"crew_rounds")
            && with_crews.iter().all(|name| name.starts_with("crew_") || *name == "across_blocks"),
        "{with_crews:?}"
    );
    Ok(())
}

fn only_the_default_back_end_aligns_block_barriers(sm: u32) -> Result<()> {
    for text in modules(sm) {
        assert_eq!(text.contains("bar.sync"), !cfg!(feature = "nvvm"));
    }
    Ok(())
}

/// With another variable, the launcher has the driver compile every kernel in order to run one.
fn shipped_kernels_share_no_variable(sm: u32) -> Result<()> {
    let variables = SHIPPED.text(sm).unwrap().lines().filter(|line| line.starts_with(".global"));
    let (nameless, named): (Vec<_>, Vec<_>) = variables.partition(|line| line.contains(" anon_$_"));
    assert!(!nameless.is_empty() && named.is_empty(), "{named:?}");
    Ok(())
}

/// From sm_90 none may: ptxas would move it above the wait for the last launch, in which `waits_itself` puts its trust.
fn only_inputs_of_older_cards_use_the_read_only_cache(sm: u32) -> Result<()> {
    assert_eq!(entry(sm, "ring").count("ld.global.nc"), 0);
    assert_eq!(entry(sm, "to_bytes").count("ld.local"), 0, "a run has left the registers");
    let input = if sm >= 90 { "ld.weak.global.v2.b64" } else { "ld.global.nc.v2.b64" };
    let code = entry(sm, "vector_reverse");
    assert!(
        [input, "ld.global.v2.b64", "st.global.L1::no_allocate.v2.b64"]
            .iter()
            .all(|start| code.count(start) > 0)
    );
    for text in modules(sm) {
        // LLVM puts a tab after an opcode of its own, such as one that reads a constant.
        let ours = text.lines().filter(|line| line.contains(".nc.") && !line.trim().contains('\t'));
        assert_eq!(ours.count() == 0, sm >= 90);
    }
    Ok(())
}

fn named_barriers_are_aligned_only_when_asked(sm: u32) -> Result<()> {
    let (aligned, unaligned) = (entry(sm, "named_aligned"), entry(sm, "named_unaligned"));
    for form in ["sync", "arrive", "red.popc", "red.and", "red.or"] {
        assert!(
            aligned.count(&format!("bar.{form}")) > 0
                && unaligned.count(&format!("barrier.{form}")) > 0,
            "{form}"
        );
    }
    assert_eq!(aligned.count("barrier."), 0);
    assert_eq!(
        [unaligned.count("bar."), unaligned.count("bar.sync 0")],
        [1, 1],
        "the entry's alone"
    );
    assert!(tests(sm).contains(gridsync_device::abi::REPEAT_MARK));
    Ok(())
}

fn mbarriers_and_copies_have_their_fences(sm: u32) -> Result<()> {
    if sm < 90 {
        let text = tests(sm);
        // Every module declares this array, used or not.
        let text = text.replace("gridsync_cluster_totals", "");
        assert!(text.contains("mbarrier.test_wait") == (sm == 80) && !text.contains("cluster"));
        return Ok(());
    }
    let (init, fence) = ("mbarrier.init", "fence.mbarrier_init.release.cluster");
    let relay = entry(sm, "cluster_relay");
    relay.assert_order(&[
        init,
        fence,
        "barrier.cluster.arrive.release",
        "barrier.cluster.wait.acquire",
    ]);
    assert!(relay.count("mbarrier.arrive.release.cluster.shared::cluster") > 0);
    let waits = relay.count("mbarrier.try_wait.parity.acquire.cluster");
    assert!(waits > 0 && waits == relay.count("mbarrier.try_wait"));

    let copy = entry(sm, "pipeline_copy");
    copy.assert_order(&[init, init, fence, "bar.sync 0"]);
    assert_eq!(copy.count(fence), 1);
    assert!(tests(sm).contains(".extern .shared .align 128"));
    copy.assert_order(&[
        "mbarrier.arrive.expect_tx",
        "fence.proxy.async",
        "cp.async.bulk.shared::cta.global",
    ]);
    let copies = entry(sm, "bulk_copies");
    copies.assert_order(&[
        "bar.sync 0",
        "fence.proxy.async.shared::cta",
        "fence.proxy.async.global",
        "bar.sync 0",
        "cp.async.bulk.global",
        "cp.async.bulk.commit_group",
    ]);
    assert!(
        copies.count("cp.async.bulk.wait_group 0") > 0
            && copies.count("cp.async.bulk.wait_group.read 0") > 0
    );
    Ok(())
}

fn the_other_protocols_release_and_acquire(sm: u32) -> Result<()> {
    let (barrier, fence) = ("bar.sync 0", acquire_fence(sm));
    for (name, release) in [
        ("dwindles", "red.release.gpu.global.add.u64"),
        ("dwindles", "atom.release.gpu.global.add.u64"),
        ("dependent", "red.release.gpu.global.max.u32"),
    ] {
        let code = entry(sm, name);
        code.assert_order(&[barrier, release]);
        assert!(code.count(fence) > 0 && code.count("barrier.") == 0, "{name}");
    }
    entry(sm, "group_ring").assert_order(&[barrier, release_fence(sm), POST, fence]);
    entry(sm, "last_adds").assert_order(&[barrier, "atom.acq_rel.gpu.global.add.u64"]);
    // Two barriers clear the words. There are two signals and two waits.
    let signals = entry(sm, "signalled");
    assert!(signals.count(ARRIVAL) >= 2 && signals.count(release_fence(sm)) >= 2);
    assert!(signals.count("red.release.gpu.global.add.u32") >= 2 && signals.count(fence) >= 4);
    Ok(())
}

fn vectors_are_tagged_words_or_follow_a_barrier(sm: u32) -> Result<()> {
    for name in ["slow_readers", "vector_sums_132"] {
        let code = entry(sm, name);
        for start in [
            "red.relaxed.gpu.global.max.u64",
            "ld.relaxed.gpu.global.v2.b64",
            release_fence(sm),
            ARRIVAL,
            acquire_fence(sm),
            "ld.relaxed.gpu.global.v4.b32",
        ] {
            assert!(code.count(start) > 0, "no `{start}` in {name}");
        }
    }
    // A short all-gather of a constant length has no code for the barrier.
    let code = entry(sm, "gathers_528");
    assert!(code.count("red.relaxed.gpu.global.max.u64") > 0 && code.count("fence") == 0);
    Ok(())
}

fn only_a_traced_entry_records(sm: u32) -> Result<()> {
    for (name, spans, barriers) in [("spans", 0, 3), ("spans__timeline", 3, 4)] {
        let code = entry(sm, name);
        let counts = ["atom.relaxed.cta.shared", "bar.sync 0"].map(|start| code.count(start));
        assert_eq!(counts, [spans, barriers], "{name}");
        assert_eq!(code.count("st.relaxed.gpu.global.v2.b64") == 0, spans == 0, "{name}");
    }
    Ok(())
}

fn test_kernels_are_not_shipped(sm: u32) -> Result<()> {
    let names =
        |ptx: &'static str| ptx.split(".entry ").skip(1).filter_map(|rest| rest.split('(').next());
    let shipped: Vec<_> = names(SHIPPED.text(sm).unwrap()).collect();
    assert!(
        shipped.contains(&"center_f32") && !names(tests(sm)).any(|name| shipped.contains(&name))
    );
    assert!(SHIPPED.text(sm).unwrap().contains(".maxntid 512"));
    Ok(())
}

fn shipped_kernels_assemble(sm: u32) -> Result<()> {
    let mut over = Vec::new();
    // As they are launched: in rows of whole warps.
    let text = Shape::of(32.into(), Dim([1; 3]), None).written_into(SHIPPED.text(sm).unwrap());
    let kernels = assemble(&text, sm)?;
    if sm >= 90 {
        drafts::check_waits(&kernels);
    }
    for (name, kernel) in kernels {
        // A panic's report takes a few words of stack. An array that left the registers takes more.
        // The stress kernels take blocks of any size, so have few registers, and their speed does not matter.
        // Kernels that fill their registers spill a few words. They are tuned for sm_90.
        let limit = match name.as_str() {
            "stress_vectors" | "stress_channels" => (1536, 512),
            "conjugate_gradient" if sm == 90 => (96, 136),
            "normalize_f16" | "normalize_bf16" if sm == 90 => (72, 88),
            "center_f32" | "rescale_f32" | "rescale_f64" | "full_rescale_f32" | "cumsum_f16"
            | "cumsum_bf16" | "held_cumsum_f16" | "held_cumsum_bf16" | "held_cumsum_f32"
            | "long_cumsum_f32" | "held_softmax_f64" | "wave_softmax_f64"
                if sm == 90 =>
            {
                (40, 72)
            }
            name if sm == 90
                && (name.starts_with("walked_cumsum") || name.starts_with("wide_softmax")) =>
            {
                (40, 72)
            }
            name if sm == 90 && name != "stress" => (0, 48),
            _ => (128, 160),
        };
        let used = (kernel.spilled_bytes, kernel.stack_bytes);
        if used.0 > limit.0 || used.1 > limit.1 {
            over.push((name.clone(), used));
        }
        if matches!(name.as_str(), "center_f32" | "center_f64") {
            assert!(
                kernel.code.count("LDG.E.EF.128") >= 16 && kernel.code.count("STG.E.NA.128") >= 16,
                "{name}"
            );
        }
    }
    assert!(over.is_empty(), "(spills, stack) in bytes: {over:?}");
    Ok(())
}

fn test_kernels_assemble(sm: u32) -> Result<()> {
    let kernels = assemble(tests(sm), sm)?;
    instructions::check(&kernels, sm);
    if !cfg!(feature = "nvvm") && is_whole(sm) {
        drafts::check(&kernels, sm);
        if sm == 90 {
            // Vectors in the largest block: one of a constant length, and one of any, compiled for its grid.
            assert_eq!(kernels["histograms"].spilled_bytes, 0);
            let shape = Shape::exactly(1024.into(), 132.into(), Method::for_shape(132, 1024));
            let exact = |name: &str| {
                let text = shape.unwrap().written_into(tests(sm));
                assemble_with(&text, sm, &[&format!("--entry={name}")])
            };
            assert_eq!(exact("crowded_sums")?["crowded_sums"].spilled_bytes, 0);
            let posts = exact("maxima")?["maxima"].code.count("REDG.E.MAX.64");
            assert_eq!(posts, 2, "so small a grid has no use for relays");
        }
    }
    for name in ["barriers", "payload", "sums", "maxima"] {
        assert!(kernels[name].spilled_bytes <= if sm >= 90 { 0 } else { 4 }, "{name}");
    }
    // The release waits for earlier writes, and the L1 cache is emptied between poll and barrier.
    kernels["payload"].code.assert_order(&[
        "STG",
        "BAR.SYNC",
        "MEMBAR",
        "RED",
        "LDG",
        "CCTL.IVALL",
        "BAR.SYNC",
        "LDG",
    ]);
    for name in ["sums", "maxima"] {
        assert_eq!(kernels[name].code.count("MEMBAR"), 0, "{name}");
    }
    if sm >= 90 {
        // A poll's four loads are in flight together: nothing between them looks at a result.
        let code = &kernels["sums"].code;
        let loads: Vec<usize> = code.positions("LDG.E.64.STRONG.GPU").collect();
        let looks = || code.positions("LOP3").chain(code.positions("ISETP"));
        assert!(loads.windows(4).any(|four| !looks().any(|at| (four[0]..four[3]).contains(&at))));
        // An mbarrier's wait leaves the warp converged, with nothing to undo after each one.
        let code = &kernels["mbarrier_rounds"].code;
        // The first barrier is the entry's, and the second ends the set-up.
        let begun = code.positions("BAR.SYNC").nth(1);
        assert!(!code.positions("BSSY").chain(code.positions("YIELD")).any(|at| Some(at) > begun));
        assert!(
            ["REDUX.MAX", "CREDUX.MAX"].iter().any(|name| kernels["maxima"].code.count(name) > 0)
        );
        drafts::check_waits(&kernels);
        // The plain loops have their loads in flight together.
        for (name, load, count, add) in
            [("plain_center", "LDG.E R", 8, "FADD"), ("plain_mlp", "LDG.E.128 R", 8, "FFMA")]
        {
            let code = &kernels[name].code;
            assert!(code.positions(load).nth(count - 1) < code.positions(add).next(), "{name}");
        }
    }
    Ok(())
}

/// What a check needs, beside the PTX of the test kernels or of the probe's.
enum Need {
    Toolkit,
    AllKernels,
    /// rust-cuda has no aligned barriers, and spills more.
    DefaultBackEnd,
}

fn main() {
    use Need::*;
    macro_rules! checks {
        ($($needs:tt: $($check:ident),+;)*) => {
            [$($((stringify!($check), $check as fn(u32) -> Result<()>, &$needs as &[Need])),+),*]
        };
    }
    let checks = checks! {
        [Toolkit]: test_kernels_assemble;
        [Toolkit, AllKernels, DefaultBackEnd]: shipped_kernels_assemble, jobs_assemble;
        []: the_barrier_releases_and_acquires, only_the_ordering_all_reduce_has_fences,
            atomics_keep_their_ordering_and_scope, only_the_default_back_end_aligns_block_barriers,
            only_inputs_of_older_cards_use_the_read_only_cache, mbarriers_and_copies_have_their_fences,
            shared_arrays_are_declared_before_any_branch;
        [DefaultBackEnd]: a_guarded_barrier_has_one_copy;
        [AllKernels]: only_kernels_with_crews_count_as_having_their_barriers, shipped_kernels_share_no_variable,
            the_other_protocols_release_and_acquire, vectors_are_tagged_words_or_follow_a_barrier,
            only_a_traced_entry_records, test_kernels_are_not_shipped;
        [AllKernels, DefaultBackEnd]: named_barriers_are_aligned_only_when_asked;
    };
    let mut trials = Vec::new();
    for (name, check, needs) in checks {
        for sm in [75, 80, 90, 100, 120] {
            let is_met = |need: &Need| match need {
                Toolkit => toolkit::find().is_some(),
                AllKernels => is_whole(sm),
                DefaultBackEnd => !cfg!(feature = "nvvm"),
            };
            let is_built = is_whole(sm) || PROBE.architectures().contains(&sm);
            let run = move || check(sm).map_err(|error| format!("{error:#}").into());
            let trial = Trial::test(format!("sm_{sm}::{name}"), run);
            trials.push(trial.with_ignored_flag(!(is_built && needs.iter().all(is_met))));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
