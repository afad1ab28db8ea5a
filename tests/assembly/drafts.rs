//! The machine code of first drafts: each reason that one could be slower than CUDA C++.

use crate::toolkit::{Assembled, Code, Kernels, assemble, assemble_with};
use anyhow::Result;
use gridsync::launch::{Dim, backend::Shape};
use gridsync_device::abi::Method;

/// `kernels` are the test kernels, assembled for `sm`.
pub fn check(kernels: &Kernels, sm: u32) {
    let code = |name: &str| &kernels[name].code;
    assert_eq!(kernels["fixed_arrays"].stack_bytes, 0);
    // Before sm_90, ptxas also calls a routine of its own for each shuffle of a warp that has diverged.
    let calls = code("fixed_arrays").count("CALL.REL.NOINC `($fixed_arrays$");
    assert!((1..=2).contains(&calls), "only its panics are calls, but it has {calls}");
    assert_eq!(code("turns_round").count("CALL.REL"), 0, "no index can be out of bounds");
    assert!(most_in_flight(code("plain_sum"), "LDG") >= 16);
    assert!(code("plain_center").count("STG.E.NA") >= 8, "an output passes by the L1 cache");
    assert_eq!(most_in_flight(code("reads_eight"), "LDG"), 16);
    // From sm_80, one is the condition of the entry's load that never runs.
    let checks = code("reads_eight").count("ISETP") - usize::from(sm >= 80);
    assert!(checks <= 14, "a check for each load would take 32");
    let wide_load = if sm < 80 { "LDS.U.128" } else { "LDS.128" };
    assert!(code("tile_product").count(wide_load) >= 30, "its loop is rolled");
    for (name, loads) in [("tile_product", 8), ("staged_reverse", 4)] {
        let store =
            code(name).positions("STS").find(|&at| Some(at) > code(name).positions("LDG").next());
        let early = code(name).positions("LDG").filter(|&at| Some(at) < store).count();
        assert_eq!(early, loads, "in {name}, a store to shared memory holds a load back");
    }
    for (name, product) in [("quotients_f32", "FMUL"), ("quotients_f64", "DMUL")] {
        assert!(
            most_in_flight(code(name), product) >= 3,
            "in {name}, a branch parts the divisions"
        );
    }
    let selects = code("reads_apart").count("SEL") + code("reads_apart").count("USEL");
    assert_eq!(selects, 0, "it tests the greatest of its indices");
    assert!(code("conversions").count("FLO") == 0 && code("conversions").count("F2F") > 0);
    assert!(most_in_flight(code("best_of_warps"), "SHFL") >= 10, "its operator has branches");
    assert_eq!(awaits(kernels, "stormy_vector_sums_132"), 1, "a turn waits for the grid's state");
    if sm >= 90 {
        assert_eq!(
            code("vector_sums_132").count("BRA.CONV"),
            0,
            "a shuffle is on both sides of a branch"
        );
        let own = code("counts_at_home");
        assert!(
            own.count("ATOMS") == 1
                && own.count("LDS") > 0
                && own.count("ATOM.") + own.count("LD.") == 0
        );
    }
}

/// No kernel touches global memory before its wait for the last launch, unless its author has it do so.
pub fn check_waits(kernels: &Kernels) {
    for (name, Assembled { code, .. }) in kernels {
        let first = ["LDG", "LD.", "STG", "ST.", "RED", "ATOM.", "ATOMG"]
            .map(|start| code.positions(start).next());
        let (wait, first) = (code.positions("ACQBULK").next(), first.into_iter().flatten().min());
        assert!(wait.is_some() && first.is_none_or(|first| Some(first) > wait), "{name}");
    }
}

/// The jobs of the benchmark, as the launcher has them compiled.
pub fn jobs_assemble(sm: u32) -> Result<()> {
    let text = gridsync_jobs::PTX.text(sm).unwrap();
    let mut kernels =
        assemble(&Shape::of(256.into(), Dim([1; 3]), Some(256)).written_into(text), sm)?;
    // Its all-reduce gets it a form for its own grid.
    let exact = Shape::exactly(512.into(), 128.into(), Method::for_shape(128, 512)).unwrap();
    kernels.extend(assemble_with(&exact.written_into(text), sm, &["--entry=nbody"])?);
    for (name, kernel) in &kernels {
        assert_eq!(kernel.stack_bytes, 0, "{name}");
        assert!(kernel.code.count("R2UR") <= 2, "{name} moves its descriptor for each access");
        // The sort asks for that instruction itself.
        assert!(kernel.code.count("MATCH") == 0 || name == "sort", "{name}");
    }
    // Its rival has as many. For a warp that has diverged, each may have a second copy, or all may share one.
    assert!([15, 16, 30].contains(&kernels["gru_512_1"].code.count("SHFL.IDX")));
    // Only the GRU has both weights in registers, and loads for its next step.
    let names = ["gru_512_8", "heat_plain", "attend_grid"];
    assert_eq!(names.map(|name| awaits(&kernels, name)), [1, 0, 0]);
    assert!(most_in_flight(&kernels["heat_plain"].code, "LDG") >= 5);
    let attention = &kernels["attend_grid"].code;
    assert!(most_in_flight(attention, "LDG.E.128") >= 8 && attention.count("HADD2.F32") >= 64);
    Ok(())
}

/// The calls that the builder has put before loops, to wait for earlier loads.
fn awaits(kernels: &Kernels, name: &str) -> usize {
    kernels[name].code.count(&format!("CALL.REL.NOINC `(${name}$gridsync_await"))
}

/// The most loads with no branch between them.
fn most_in_flight(code: &Code, load: &str) -> usize {
    let branches: Vec<_> = code.positions("BRA").chain(code.positions("EXIT")).collect();
    let stretches = Vec::from_iter(
        code.positions(load).map(|at| branches.iter().filter(|&&it| it < at).count()),
    );
    stretches.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0)
}
