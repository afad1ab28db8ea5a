//! What rust-cuda's compiler gives `cuda_std`: some functions, statics in other address spaces, and libdevice.

use std::{env, path::PathBuf};

/// The module `ir`, in LLVM's text, with those functions and statics.
pub(crate) fn complete(ir: &str) -> String {
    let (mut completed, mut moved) = (String::new(), Vec::new());
    for line in ir.lines() {
        if let Some((name, space, placed)) = placed(line) {
            completed += &placed;
            moved.push((name, space));
        } else {
            completed += &definition(line).unwrap_or_else(|| line.into());
        }
        completed.push('\n');
    }
    moved.into_iter().fold(completed, |ir, (name, space)| {
        let generic = format!("addrspacecast (ptr addrspace({space}) {name} to ptr)");
        let mut parts = ir.split(name);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, rest| {
            let goes_on = rest.starts_with(|c: char| c.is_alphanumeric() || "_.$".contains(c));
            text + if goes_on || rest.starts_with(" = ") { name } else { &generic } + rest
        })
    })
}

/// For a static that was marked with an address space: its name, that space, and its line in it.
fn placed(line: &str) -> Option<(&str, &str, String)> {
    let (name, rest) = line.split_once(" = ").filter(|_| line.starts_with('@'))?;
    let (space, rest) = match rest.rsplit_once(", section \"addrspace") {
        Some((before, after)) => (&after[..1], [before, &after[2..]].concat()),
        // With a size, it would be static.
        None if name == "@_Zcuda_std_dyn_shared" => {
            ("3", "external global [0 x i8], align 16".into())
        }
        None => return None,
    };
    let kind = ["global ", "constant "].iter().filter_map(|kind| rest.find(kind)).min()?;
    Some((name, space, format!("{name} = {}addrspace({space}) {}", &rest[..kind], &rest[kind..])))
}

/// For the declaration of one of rust-cuda's functions, its definition.
fn definition(line: &str) -> Option<String> {
    let name = line.strip_prefix("declare ")?.split_once("@__nvvm_")?.1.split('(').next()?;
    let call = |intrinsic| ("void", format!("call void @llvm.{intrinsic}\n  ret void"));
    let read = |register: &str| {
        ("i32", format!("%it = call i32 @llvm.nvvm.read.ptx.sreg.{register}()\n  ret i32 %it"))
    };
    let (result, body) = match name.rsplit_once('_').unwrap_or(("", name)) {
        ("thread_idx", axis) => read(&format!("tid.{axis}")),
        ("block_dim", axis) => read(&format!("ntid.{axis}")),
        ("block_idx", axis) => read(&format!("ctaid.{axis}")),
        ("grid_dim", axis) => read(&format!("nctaid.{axis}")),
        ("warp", "size") => read("warpsize"),
        ("block", "barrier") => call("nvvm.barrier.cta.sync.aligned.all(i32 0)"),
        ("grid" | "device", "fence") => call("nvvm.membar.gl()"),
        ("system", "fence") => call("nvvm.membar.sys()"),
        ("", "trap") => call("trap()"),
        _ => return None,
    };
    Some(format!("define internal {result} @__nvvm_{name}() convergent {{\n  {body}\n}}"))
}

/// The toolkit's library of mathematics, if the module `ir` calls it.
pub(crate) fn libdevice(ir: &str) -> Result<Option<PathBuf>, String> {
    let Some((_, call)) = ir.split_once(" @__nv_") else { return Ok(None) };
    let variables = ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_HOME"].into_iter();
    let toolkits = variables.filter_map(env::var_os).chain(["/usr/local/cuda".into()]);
    let mut files = toolkits.map(|it| PathBuf::from(it).join("nvvm/libdevice/libdevice.10.bc"));
    files.find(|file| file.exists()).map(Some).ok_or_else(|| {
        let name = call.split('(').next().unwrap_or(call);
        format!("`cuda_std` takes `{name}` from a CUDA toolkit's libdevice: set CUDA_PATH to one")
    })
}

#[cfg(test)]
mod tests {
    use super::complete;

    #[test]
    fn a_marked_static_moves_and_keeps_a_generic_address() {
        let ir = "@A = internal global [4 x i8] undef, section \"addrspace3\", align 4\n  f(ptr @A, ptr @AB)\n";
        let moved = "@A = internal addrspace(3) global [4 x i8] undef, align 4\n  \
                     f(ptr addrspacecast (ptr addrspace(3) @A to ptr), ptr @AB)\n";
        assert_eq!(complete(ir), moved);
    }

    #[test]
    fn only_known_functions_are_defined() {
        assert!(complete("declare noundef i32 @__nvvm_block_dim_y() #1").contains("sreg.ntid.y()"));
        assert_eq!(complete("declare void @__nvvm_other()"), "declare void @__nvvm_other()\n");
    }
}
