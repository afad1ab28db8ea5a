//! Writes a kernel's entry for the GPU, and its description for the host.

use crate::{
    origin::origin,
    signature::{Signature, Source},
};
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{ItemFn, spanned::Spanned};

pub(crate) fn kernel(function: &ItemFn, signature: &Signature) -> TokenStream {
    let ItemFn { attrs, vis, sig, block } = function;
    let (name, inputs) = (&sig.ident, &sig.inputs);
    let is_outward =
        |attr: &&syn::Attribute| ["doc", "cfg"].iter().any(|n| attr.path().is_ident(n));
    let (outer, inner): (Vec<_>, Vec<_>) = attrs.iter().partition(is_outward);

    let (mut names, mut types, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    let (mut labels, mut arrays) = (Vec::new(), Vec::new());
    for (index, (source, ty)) in signature.params.iter().enumerate() {
        let param = format_ident!("param_{index}");
        let mut value = match source {
            Source::Host => quote!(#param),
            Source::StaticShared => quote!(::gridsync_device::Shared::new()),
            Source::DynamicShared => quote!(::gridsync_device::DynamicShared::new()),
            Source::ClusterShared => quote!(::gridsync_device::ClusterShared::new()),
            Source::Cluster => quote!(&mut ::gridsync_device::Cluster::new()),
            Source::Mbarriers => quote!(::gridsync_device::Mbarriers::new(launch)),
            Source::LastBlock => quote!(::gridsync_device::LastBlock::new(launch)),
            Source::Tasks => quote!(::gridsync_device::Tasks::new(launch)),
            Source::Pipeline => quote!(&mut ::gridsync_device::Pipeline::new(launch)),
        };
        // The compiler may copy code that follows a branch, and a copied declaration is another array.
        // So these precede the handles, which branch.
        if matches!(source, Source::StaticShared | Source::ClusterShared | Source::Mbarriers) {
            arrays.push(quote!(let #param = #value;));
            value = quote!(#param);
        }
        arguments.push(value);
        if *source == Source::Host {
            names.push(param);
            types.push(ty);
            labels.push(label(&inputs[index + 1]));
        }
    }
    let checks = types
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> ::gridsync_device::__entry::check_param::<#ty>();));

    let spelling = signature.hash();
    let hash = layout_hash(spelling, &types);
    let has = |source| signature.params.iter().any(|param| param.0 == source);
    let (last_block, tasks) = (has(Source::LastBlock), has(Source::Tasks));
    let or = |bound: &Option<syn::Expr>, unset: u32| {
        bound.as_ref().map_or_else(|| quote!(#unset), |bound| quote!(#bound))
    };
    let bounds = &signature.bounds;
    // Without a count of blocks, ptxas may aim for more than one and spill.
    let (threads, blocks) =
        (or(&bounds.max_threads, 0), or(&bounds.min_blocks, bounds.max_threads.is_some().into()));
    let (max_threads, stated_blocks) = (or(&bounds.max_threads, 1024), or(&bounds.min_blocks, 0));

    let body = quote! {
        const _: () = {
            #(#checks)*
            assert!(matches!(#max_threads, 1..=1024), "`max_threads` is from 1 to 1024");
        };
        const __GRIDSYNC_SIGNATURE: u32 = #hash;
        #(#inner)*
        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        unsafe fn __gridsync_body(#inputs) #block
    };
    let (cooperative, waits) = (signature.cooperative, !bounds.waits_itself);
    let default_threads =
        if bounds.sets_threads { quote!(Some(#max_threads)) } else { quote!(None) };
    let handle = if cooperative {
        quote!(&mut ::gridsync_device::__entry::grid::<{ #stated_blocks }>(launch, block))
    } else {
        quote!(block)
    };
    let run = |records: bool| {
        quote! {
            let launch = ::gridsync_device::__entry::launch::<#records>(launch);
            // SAFETY: this is the top of the entry, and the author has accepted the kernel contract. The driver
            // refuses a block that is past the launch bounds.
            unsafe {
                ::gridsync_device::__entry::mark::<__GRIDSYNC_SIGNATURE, { #threads }, { #blocks }>();
                let block = ::gridsync_device::__entry::block::<#waits>(launch);
                #(#arrays)*
                ::gridsync_device::__entry::rewind(launch);
                __gridsync_body(#handle, #(#arguments),*);
                ::gridsync_device::__entry::end::<#last_block, #tasks>(launch);
            }
        }
    };
    let min_arch = proc_macro2::Literal::u32_unsuffixed(bounds.min_arch.unwrap_or(75));
    let text = syn::ext::IdentExt::unraw(name).to_string();
    let entry = |name: &syn::Ident, run: TokenStream| {
        quote! {
            #[cfg(target_arch = "nvptx64")]
            ::gridsync_device::__from_architecture! { #min_arch, ::gridsync_device::__declare_entry! {
                #(#outer)*
                #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
                #[allow(improper_ctypes_definitions, non_snake_case)]
                #vis fn #name(launch: ::gridsync_device::Launch, #(#names: #types),*) {
                    #body
                    #run
                }
            } }
        }
    };
    // The entry that records is a second one, so that the first has no instruction for it.
    let (mut entries, mut timeline) = (entry(name, run(false)), quote!(None));
    if bounds.timeline {
        let twin = format!("{text}__timeline");
        entries.extend(entry(&format_ident!("{twin}"), run(true)));
        timeline = quote!(Some(#twin));
    }
    let run = run(bounds.timeline);
    let declaring = signature.params.iter().filter_map(|(source, ty)| match source {
        Source::Host | Source::DynamicShared | Source::LastBlock | Source::Tasks => None,
        _ => Some(ty),
    });
    let shared = quote!(0 #(+ <#declaring as ::gridsync_device::__entry::Declares>::BYTES)*);
    let origin = origin();

    quote! {
        #entries

        #[cfg(not(target_arch = "nvptx64"))]
        #(#outer)*
        #[allow(clippy::type_complexity)]
        #vis const fn #name() -> ::gridsync_device::Kernel<(#(#types,)*)> {
            #body
            unsafe fn __gridsync_thread(
                launch: ::gridsync_device::Launch,
                (#(#names,)*): (#(#types,)*),
            ) {
                #run
            }
            // SAFETY: the entry above has this name and these parameters.
            unsafe {
                ::gridsync_device::Kernel::generated(
                    #text, &[#(#labels),*], (#max_threads, #default_threads), #cooperative, #min_arch, __GRIDSYNC_SIGNATURE, __gridsync_thread,
                ).with(#timeline, #shared, #origin)
            }
        }
    }
}

/// A constant expression: `start`, mixed with the layout of each of these parameters.
pub(crate) fn layout_hash(start: u32, types: &[&syn::Type]) -> TokenStream {
    let hash = types.iter().fold(quote!(#start), |hash, ty| {
        quote!(::gridsync_device::__entry::with_layout::<#ty>(
            #hash,
            ::gridsync_device::__entry::Probe::<<#ty as ::gridsync_device::Param>::Content>::PRIMITIVE,
        ))
    });
    quote!({
        #[allow(unused_imports)]
        use ::gridsync_device::__entry::Opaque as _;
        #hash
    })
}

/// A parameter's name, for reports.
fn label(input: &syn::FnArg) -> String {
    match input {
        syn::FnArg::Typed(param) => match &*param.pat {
            syn::Pat::Ident(name) => name.ident.to_string(),
            _ => "_".into(),
        },
        syn::FnArg::Receiver(_) => "self".into(),
    }
}
