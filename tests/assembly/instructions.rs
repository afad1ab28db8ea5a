//! The machine code of the math, the tensor cores, asynchronous copies, `match` and wide atomics.

use crate::toolkit::Kernels;

/// `kernels` are the test kernels, assembled for `sm`.
pub fn check(kernels: &Kernels, sm: u32) {
    math_is_as_short_as_cudas(kernels, sm);
    each_call_is_its_instruction(kernels, sm);
}

fn math_is_as_short_as_cudas(kernels: &Kernels, sm: u32) {
    let length = |name: &str| kernels[name].code.count("") - kernels[name].code.count("NOP");
    // What nvcc 13.0 adds to a kernel for the same function, on sm_90.
    for (name, cudas) in [
        ("only_exp2", 4),
        ("only_ln", 26),
        ("only_log2", 28),
        ("only_tanh", 17),
        ("only_pow", 91),
        ("only_sin", 132),
        ("only_cos", 133),
    ] {
        let ours = length(name) - length("only_copy");
        assert!(ours <= cudas + if sm == 90 { 3 } else { 8 }, "{name} takes {ours} instructions");
        assert_eq!(kernels[name].stack_bytes, kernels["only_copy"].stack_bytes, "{name}");
    }
    let fast = &kernels["only_fast"].code;
    fast.assert_order(&["MUFU.LG2", "MUFU.EX2", "MUFU.COS", "MUFU.SIN", "MUFU.TANH"]);
    assert_eq!(fast.count("MUFU") + fast.count("FFMA"), 5);
}

fn each_call_is_its_instruction(kernels: &Kernels, sm: u32) {
    let count = |name: &str, start: &str| kernels[name].code.count(start);
    let products = if sm >= 80 { ("HMMA.16816.F32 ", 1) } else { ("HMMA.1688.F32 ", 2) };
    // A second copy in the guarded one would be in a divergent branch.
    for name in ["multiply_f16", "guarded_product"] {
        assert_eq!(count(name, products.0), products.1, "{name}");
    }
    assert!(count("matching_lanes", "MATCH.ANY") >= 2);
    assert!(count("dot_bytes", "IDP.4A") > 0);
    let wide_sums = ["RED", "REDG"].map(|red| count("add_runs", &format!("{red}.E.ADD.F32x4")));
    assert_eq!(wide_sums != [0, 0], sm >= 90);
    if sm >= 80 {
        assert_eq!(count("multiply_bf16", "HMMA.16816.F32.BF16"), 1);
        let copies = ["LDGSTS.E.BYPASS.128", "LDGDEPBAR", "DEPBAR.LE SB0, 0x1", "BAR.SYNC", "LDS"];
        kernels["reverse_tiles"].code.assert_order(&copies);
    }
}
