use super::*;

fn entries(text: &str) -> FxHashMap<&str, Entry> {
    Listing::of(text).entries
}

#[test]
fn a_mark_counts_only_for_its_own_entry_and_release() {
    let text = format!(
        ".entry a(\n)\n.entry ab(\n// gridsync entry {VERSION} 42 0 0\n.entry c(\n// gridsync entry 0 42 0 0\n",
    );
    let entries = entries(&text);
    assert_eq!(["a", "ab", "c"].map(|name| entries[name].signature), [None, Some(42), None]);
}

#[test]
fn a_kernel_needs_only_what_it_can_reach() {
    let text = format!(
        ".extern .func (.param .b32 r) vprintf\n(\n)\n;\n\
             .func  (.param .b32 r) gather(\nmov.b64 %rd1, %rd2; {ANNEX_MARK} 0\n\
             .func outer(\ncall.uni (retval0),\ngather,\n(\nparam0\n);\n\
             .func print(\nprototype_0 : .callprototype ()_ ();\ncall.uni (r), vprintf, (a, b);\n\
             .func plain_print(\ncall.uni (r), vprintf, (a, b);\n\
             .entry quiet(\ncall.uni plain_print, ();\n\
             .entry roster(\nmov.b64 %rd1, %rd2; {ANNEX_MARK} 1\n\
             .entry nested(\ncall.uni outer, ();\n\
             .entry prints(\ncall.uni print, ();\n"
    );
    let entries = entries(&text);
    let needs = |name| (entries[name].needs.uses.annexes, entries[name].needs.formats);
    assert_eq!(needs("quiet"), ([false; 5], false));
    assert_eq!(needs("roster"), ([false, true, false, false, false], false));
    assert_eq!(needs("nested"), ([true, false, false, false, false], false));
    // A pointer may be to any function.
    assert_eq!(needs("prints"), ([true, false, false, false, false], true));
}

#[test]
fn only_our_own_ptx_keeps_an_id_for_crews() {
    let counts = |mark: &str, code: &str| {
        entries(&format!(".func f(\n{code}\n.entry a(\n{mark}\n"))["a"].counts_threads
    };
    let ours = format!("{ENTRY_MARK} {VERSION} 42 0 0");
    assert!(!counts(&ours, "bar.sync \t2, %r1;"));
    assert!(counts("", "bar.sync \t2, %r1;"));
    assert!(counts(&ours, "barrier.sync 2, %r1;") && counts(&ours, "bar.sync \t12, %r1;"));
}

#[test]
fn only_a_barrier_with_a_count_is_counted() {
    for (code, counted) in [
        ("bar.sync \t0;", false),
        ("barrier.sync 0; // bar.sync 1, 64", false),
        ("bar.warp.sync %r1;", false),
        ("barrier.cluster.wait.acquire;", false),
        ("mbarrier.init.shared.b64 [%rd1], 32;", false),
        ("bar.red.or.pred %p1, 0, %p2;", false),
        ("@%p1 bar.sync \t9, 64;", true),
        ("barrier.sync %r1, %r2; // gridsync crew's barrier", false),
        ("// gridsync crews", true),
        ("barrier.arrive %r1, %r2;", true),
        ("{ .reg .pred p, q; barrier.red.or.pred q, %r1, %r2, p; }", true),
    ] {
        let text = format!(".entry a(\n{code}\n.entry b(\n");
        assert_eq!(
            ["a", "b"].map(|name| entries(&text)[name].counts_threads),
            [counted, false],
            "{code}"
        );
        assert_eq!(
            entries(&format!(".entry a(\n.func f(\n{code}\n"))["a"].counts_threads,
            counted,
            "{code}"
        );
    }
}

#[test]
fn an_array_is_late_only_after_a_conditional_branch() {
    let array = format!("{{ .shared .align 16 .b8 {SHARED_ARRAY}8]; }}");
    for (before, late) in [
        ("", false),
        ("bra.uni \t$L1;", false),
        ("@%p1 st.shared.b32 [%r1], 0;", false),
        ("\t@%p1 bra \t$L1;", true),
        ("@!%p1 bra.uni $L1;", true),
        ("brx.idx %r1, $L1;", true),
    ] {
        let text = format!(".entry a(\n{before}\n{array}\n@%p bra $L;\n.entry b(\n{array}\n");
        let found = ["a", "b"].map(|name| entries(&text)[name].declares_late);
        assert_eq!(found, [late, false], "{before}");
    }
}

#[test]
fn a_wait_counts_only_if_nothing_can_go_before_or_round_it() {
    for (before, counts) in [
        ("", true),
        (".param .align 8 .b8 a_param_0[40],\n)\n{\n.local .b8 depot[8];", true),
        ("ld.param.u64 %rd1, [a_param_0];\ncvta.to.global.u64 %rd2, %rd1;", true),
        (
            "{ .shared .b8 s[8]; mov.u32 %r1, s; }\n@%p st.relaxed.cta.shared::cta.b32 [%r1], 0;",
            true,
        ),
        ("ld.global.nc.f32 %f1, [%rd1];", false),
        ("mov.u32 %r1, 0; @%p st.b32 [%rd1], %r1;", false),
        ("cp.async.ca.shared.global [%r1], [%rd1], 4;", false),
        ("@%p1 bra $L1;", false),
        ("$L0: call.uni f;", false),
        ("@%p1 ret;", false),
    ] {
        let text = format!(".entry a(\n{before}\n\tgriddepcontrol.wait;\nret;\n.entry b(\n");
        assert_eq!(
            ["a", "b"].map(|name| entries(&text)[name].waits_first),
            [counts, false],
            "{before}"
        );
    }
    for body in
        ["@%p griddepcontrol.wait;", "// griddepcontrol.wait;", ".func f(\ngriddepcontrol.wait;"]
    {
        assert!(!entries(&format!(".entry a(\n{body}\n"))["a"].waits_first, "{body}");
    }
}

#[test]
fn a_barrier_that_warps_may_only_arrive_at_is_not_repeated() {
    let text =
        "\tbar.sync \t0;\nbarrier.sync %r1, %r2;\nbarrier.sync 2, 64;\n// gridsync repeat 2, 64;\n";
    let counts = ["bar.sync \t0;", "%r1", "barrier.sync 2, 64;"]
        .map(|code| with_repeats(text).matches(code).count());
    assert_eq!(counts, [2, 1, 2]);
}

#[test]
fn a_kernel_is_cut_out_with_all_that_is_not_a_kernel() {
    let listing = Listing::of(
        ".visible .global .b64 gridsync_panic_addresses[2];\n.global .b8 anon_$_0[1] = {7};\n\
             .entry a(\n)\n{\n{ // }\n}\n}\n.func f()\n{\nld.global.b8 x, [y];\n}\n.entry b()\n{\n}\n",
    );
    assert!(listing.is_divisible);
    assert_eq!(
        listing.alone("b"),
        ".visible .global .b64 gridsync_panic_addresses[2];\n.global .b8 anon_$_0[1] = {7};\n\
             .func f()\n{\nld.global.b8 x, [y];\n}\n.entry b()\n{\n}\n"
    );
}

#[test]
fn kernels_that_may_share_a_variable_stay_together() {
    assert!(!Listing::of(".visible .global .b32 COUNT;\n.entry a()\n{\n}\n").is_divisible);
    assert!(!Listing::of(".entry a()\n{\n").is_divisible);
}
