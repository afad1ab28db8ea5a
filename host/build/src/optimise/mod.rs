//! Optimising for a card, where a call or an array in memory costs far more than on a processor, and a branch holds
//! back loads. LLVM does most of it. The modules here do the rest, on its text.

pub(crate) mod arrays;
mod batches;
mod checks;
mod choices;
mod conditions;
pub(crate) mod convergent;
mod division;
mod effect;
pub(crate) mod halves;
pub(crate) mod ir;
mod overlap;
mod prefetches;
mod quotients;
mod staging;
mod starts;
mod strides;

/// The sources of all this, by which to tell PTX that another version has made.
pub(crate) const RECIPE: [&str; 17] = [
    include_str!("mod.rs"),
    include_str!("arrays.rs"),
    include_str!("batches.rs"),
    include_str!("checks.rs"),
    include_str!("choices.rs"),
    include_str!("conditions.rs"),
    include_str!("convergent.rs"),
    include_str!("division.rs"),
    include_str!("effect.rs"),
    include_str!("halves.rs"),
    include_str!("ir.rs"),
    include_str!("overlap.rs"),
    include_str!("prefetches.rs"),
    include_str!("quotients.rs"),
    include_str!("staging.rs"),
    include_str!("starts.rs"),
    include_str!("strides.rs"),
];

/// The arguments of `opt` that inline all that is not `#[inline(never)]`, from the leaves up.
///
/// This step names no target. For a card LLVM threads no jumps, and without that the `Option` of each `for` stays in
/// the way, so that it cannot count a loop's turns. It copies no barrier or shuffle, as those are `convergent`.
/// No branch becomes a `select`, which would hide it from threading. `instcombine` comes only after the unrolling, as it
/// merges the loads on the two sides of a branch, and so gives an array an index that is no constant.
pub(crate) const INLINE: [&str; 6] = [
    "--passes=function(lower-expect),cgscc(inline,function-attrs,function<eager-inv>(sroa,early-cse,\
     simplifycfg<no-speculate-blocks>,jump-threading,instsimplify,simplifycfg<no-speculate-blocks>,\
     loop-mssa(licm,loop-rotate),loop(indvars,loop-unroll-full),sroa,early-cse,\
     simplifycfg<no-speculate-blocks>)),globaldce,\
     function(instcombine<no-verify-fixpoint>,jump-threading,correlated-propagation,simplifycfg<no-speculate-blocks>)",
    NO_TARGET,
    "--disable-simplify-libcalls",
    "--inline-all-viable-calls",
    "--enable-noalias-to-md-conversion=false",
    UNROLL,
];

/// A loop of a constant length is unrolled up to this many instructions. One over an array has no such limit.
const UNROLL: &str = "--unroll-threshold=2500";

/// The usual passes. Loops of other lengths are left to [`batches`], and to `ptxas`.
const USUAL: [&str; 6] = [
    "--passes=default<O3>,function(loop-simplify,lcssa,instnamer)",
    "--mtriple=nvptx64-nvidia-cuda",
    "--unroll-max-upperbound=64",
    "--unroll-runtime=false",
    "--unroll-allow-partial=false",
    UNROLL,
];

/// An iterator that holds an array, as that of `zip` may, has only now had its position taken out of memory.
const THREAD: [&str; 3] = [
    "--passes=function(sroa,jump-threading,simplifycfg<no-speculate-blocks>)",
    NO_TARGET,
    "--jump-threading-threshold=30",
];

const NO_TARGET: &str = "--mtriple=unknown-unknown-unknown";

const TIDY: &str = "--passes=function(simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),\
    early-cse,adce,simplifycfg,instnamer)";

/// The deepest nest of long loops over arrays that is unrolled.
const DEEPEST: usize = 4;

/// Optimises the module that [`INLINE`] has made, and gives its text. `opt` runs that program with these arguments on a
/// module's text, or else on that module.
pub(crate) fn module<E>(
    opt: impl Fn(Option<&str>, &[&str]) -> Result<String, E>,
) -> Result<String, E> {
    let mut ir = opt(None, &USUAL)?;
    for _ in 0..DEEPEST {
        let Some(hinted) = arrays::with_unrolling(&ir) else { break };
        ir = opt(Some(&opt(Some(&hinted), &THREAD)?), &USUAL)?;
        ir = ir
            .split_inclusive('\n')
            .map(|line| {
                if line.starts_with("attributes ") {
                    line.replace(" optnone", "")
                } else {
                    line.into()
                }
            })
            .collect();
    }
    let metadata = ir::metadata(&ir);
    let faster = ir::each_function(&ir, |function| {
        prefetches::protect(function);
        let counted = strides::count_alike(function);
        batches::add(function, &metadata, &counted);
        checks::gather(function);
        quotients::share(function);
        choices::flatten(function);
    });
    let tidy = opt(Some(&(faster + prefetches::DEFINITION)), &[TIDY])?;
    Ok(ir::each_function(&tidy, |function| {
        staging::loads_first(function);
        // For the blocks that have only now been joined. Their reciprocals stay in any loop.
        quotients::share(function);
        overlap::wait_late(function);
        starts::define(function);
    }))
}
