//! Reads and checks what a kernel declares.

use quote::ToTokens;
use syn::{Error, Expr, FnArg, ItemFn, Result, ReturnType, Type, meta::ParseNestedMeta};

/// The most parameters that the launcher's tuples have room for.
pub(crate) const MAX_PASSED: usize = 12;

/// The attribute's arguments.
#[derive(Clone, Default)]
pub(crate) struct Bounds {
    /// Whether `max_threads` is also the default size of a block.
    pub(crate) sets_threads: bool,
    pub(crate) waits_itself: bool,
    pub(crate) timeline: bool,
    pub(crate) max_threads: Option<Expr>,
    pub(crate) min_blocks: Option<Expr>,
    pub(crate) min_arch: Option<u32>,
}

impl Bounds {
    pub(crate) fn parse(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        if meta.path.is_ident("min_arch") {
            let number: syn::LitInt = meta.value()?.parse()?;
            self.min_arch = Some(number.base10_parse()?).filter(|sm| [75, 80, 90].contains(sm));
            return self
                .min_arch
                .map_or_else(|| refuse(number, "expected 75, 80 or 90"), |_| Ok(()));
        }
        if meta.path.is_ident("waits_itself") {
            self.waits_itself = true;
            return Ok(());
        }
        if meta.path.is_ident("timeline") {
            self.timeline = true;
            return Ok(());
        }
        let bound = if meta.path.is_ident("max_threads") || meta.path.is_ident("threads") {
            if self.max_threads.is_some() {
                return Err(
                    meta.error("`threads` is also the most, so give it or `max_threads`, once")
                );
            }
            self.sets_threads = meta.path.is_ident("threads");
            &mut self.max_threads
        } else if meta.path.is_ident("min_blocks") {
            &mut self.min_blocks
        } else {
            return Err(meta.error("expected `threads`, `max_threads`, `min_blocks`, `min_arch`, `instances`, `timeline` or `waits_itself`"));
        };
        *bound = Some(meta.value()?.parse()?);
        Ok(())
    }
}

/// Where a parameter's value comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// The host passes it.
    Host,
    /// The entry declares it.
    StaticShared,
    DynamicShared,
    ClusterShared,
    Cluster,
    Mbarriers,
    Pipeline,
    LastBlock,
    Tasks,
}

pub(crate) struct Signature {
    pub(crate) bounds: Bounds,
    /// Whether the first parameter is the grid.
    pub(crate) cooperative: bool,
    /// The other parameters.
    pub(crate) params: Vec<(Source, Type)>,
}

impl Signature {
    pub(crate) fn of(function: &ItemFn, bounds: Bounds) -> Result<Self> {
        let signature = &function.sig;
        if signature.unsafety.is_none() {
            return refuse(
                signature.fn_token,
                "a kernel is an `unsafe fn`: its author promises that every thread of a scope \
                 reaches each of that scope's collectives",
            );
        }
        if !signature.generics.params.is_empty() {
            return refuse(
                &signature.generics,
                "a generic kernel lists its instances: `#[kernel(instances(name_f32 = <f32>, name_f64 = <f64>))]`",
            );
        }
        if signature.asyncness.is_some() || signature.abi.is_some() {
            return refuse(signature, "a kernel is neither `async` nor `extern`");
        }
        if let ReturnType::Type(..) = signature.output {
            return refuse(&signature.output, "a kernel returns nothing; write to an `Output`");
        }
        if let (None, Some(blocks)) = (&bounds.max_threads, &bounds.min_blocks) {
            return refuse(blocks, "`min_blocks` needs `threads` or `max_threads` beside it");
        }

        let mut types = signature.inputs.iter().map(|input| match input {
            FnArg::Typed(param) => Ok(&*param.ty),
            FnArg::Receiver(receiver) => refuse(receiver, "a kernel is not a method"),
        });
        let cooperative = match types.next().transpose()? {
            Some(ty @ Type::Reference(to))
                if is_named(&to.elem, "Cluster") || is_named(&to.elem, "Pipeline") =>
            {
                return refuse(
                    ty,
                    "this cannot come first: put `grid: &mut Grid` or `block: Block` before it",
                );
            }
            Some(Type::Reference(grid)) if grid.mutability.is_some() => true,
            Some(ty) if is_named(ty, "Block") => false,
            _ => {
                let why = "a kernel's first parameter is `grid: &mut Grid` or `block: Block`";
                return refuse(signature, why);
            }
        };
        let params = types.map(|ty| Ok((source(ty.clone()?)?, ty?.clone())));
        let params = params.collect::<Result<Vec<_>>>()?;

        let nth = |of: &[Source], n| params.iter().filter(|param| of.contains(&param.0)).nth(n);
        for (sources, name) in [
            (&[Source::DynamicShared, Source::Pipeline][..], "`DynamicShared` or `Pipeline`"),
            (&[Source::Cluster], "`Cluster`"),
            (&[Source::LastBlock], "`LastBlock`"),
            (&[Source::Tasks], "`Tasks`"),
        ] {
            if let Some((_, ty)) = nth(sources, 1) {
                return refuse(ty, &format!("a kernel has one {name}"));
            }
        }
        if let Some((_, ty)) = nth(&[Source::Host], MAX_PASSED) {
            return refuse(
                ty,
                "the host passes at most 12 parameters; put some in a `#[parameters]` struct",
            );
        }
        if bounds.waits_itself
            && (cooperative || nth(&[Source::LastBlock, Source::Tasks], 0).is_some())
        {
            let why = "`Grid`, `LastBlock` and `Tasks` take over from the last launch, so they do not go with `waits_itself`";
            return refuse(&signature.ident, why);
        }
        Ok(Self { bounds, cooperative, params })
    }

    /// FNV-1a of the passed types as written. With their layouts, it tells a launcher when PTX is from
    /// other source.
    pub(crate) fn hash(&self) -> u32 {
        let passed = self.params.iter().filter(|(source, _)| *source == Source::Host);
        let text: String = passed.map(|(_, ty)| format!("{},", ty.to_token_stream())).collect();
        text.bytes()
            .chain([self.cooperative.into()])
            .filter(|byte| !byte.is_ascii_whitespace())
            .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
    }
}

fn source(ty: &Type) -> Result<Source> {
    match ty {
        Type::Group(group) => source(&group.elem),
        Type::Reference(to) if is_named(&to.elem, "Cluster") => Ok(Source::Cluster),
        Type::Reference(to) if is_named(&to.elem, "Pipeline") => Ok(Source::Pipeline),
        _ if is_named(ty, "ClusterShared") => Ok(Source::ClusterShared),
        _ if is_named(ty, "LastBlock") => Ok(Source::LastBlock),
        _ if is_named(ty, "Tasks") => Ok(Source::Tasks),
        _ if is_named(ty, "Mbarriers") => Ok(Source::Mbarriers),
        Type::Reference(_) | Type::Ptr(_) => refuse(
            ty,
            "take a buffer as `Input<T>` to read it, `Output<T>` to write each thread's own \
             share, or `Global<T>` to pass data between threads",
        ),
        _ if is_named(ty, "Shared") => Ok(Source::StaticShared),
        _ if is_named(ty, "DynamicShared") => Ok(Source::DynamicShared),
        _ => Ok(Source::Host),
    }
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == name))
}

pub(crate) fn refuse<T>(what: impl ToTokens, why: &str) -> Result<T> {
    Err(Error::new_spanned(what, why))
}
