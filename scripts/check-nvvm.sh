# Sourced by ./x when the `nvvm` feature is on. Says what rust-cuda lacks, before cargo fails obscurely.
needs=()

configs=("$root/Cargo.toml" "${CARGO_HOME:-$HOME/.cargo}/config.toml")
folder=$root
while [ -n "$folder" ]; do
  configs+=("$folder/.cargo/config.toml")
  folder=${folder%/*}
done
for crate in cuda_builder cuda_std; do
  grep -qsE "^ *$crate *=|^\[patch.*$crate\]" "${configs[@]}" ||
    needs+=("a [patch.crates-io] entry that points $crate at a checkout of rust-cuda (its registry release needs a nightly of 2021)")
done

prebuilt='' loadable=''
IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}"
for folder in "${folders[@]}"; do
  if [ -e "$folder/librustc_codegen_nvvm.so" ]; then prebuilt=yes; fi
  if [ -e "$folder/libnvvm.so.4" ]; then loadable=yes; fi
done
[ -n "$prebuilt" ] || compgen -G "$(rustc --print sysroot)/lib/rustlib/*/lib/librustc_middle-*" >/dev/null ||
  needs+=("rust-cuda's nightly with the rustc-dev component, chosen by RUSTUP_TOOLCHAIN; or a built librustc_codegen_nvvm.so on LD_LIBRARY_PATH")

compgen -G "${CUDA_PATH:-/usr/local/cuda}/nvvm/lib64/libnvvm.so*" >/dev/null ||
  needs+=("libNVVM 12: set CUDA_PATH to a CUDA 12 toolkit")
[ -n "$loadable" ] || [[ $(PATH=$PATH:/sbin ldconfig -p) == *libnvvm.so.4* ]] ||
  needs+=("libnvvm.so.4 where a build script can load it: add the toolkit's nvvm/lib64 to LD_LIBRARY_PATH")

if [ ${#needs[@]} -gt 0 ]; then
  printf 'x: the nvvm feature needs:\n' >&2
  printf '  - %s\n' "${needs[@]}" >&2
  die "see docs/back-ends.md"
fi
