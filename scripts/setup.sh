# Sourced by ./x from the project's root, with its arguments. Finds the Rust components and the CUDA toolkit, and
# installs from conda-forge what is missing. .cargo/config.toml points plain cargo at the same places.
root=$PWD
tools=$root/.toolchain
rust_version=$(sed -n 's/^channel = "\(.*\)"/\1/p' rust-toolchain.toml)

die() { echo "x: $*" >&2; exit 1; }

# Installs packages into .toolchain/$1. The mark is written last, so a broken install is redone.
conda_install() {
  local prefix=$tools/$1
  shift
  [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ] || return 0
  command -v micromamba >/dev/null ||
    die "micromamba is needed to install $(basename "$prefix"): see https://mamba.readthedocs.io, or run 'conda install -c conda-forge micromamba'"
  echo "x: installing into $prefix" >&2
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.installed"
}

command -v cc >/dev/null || die "a C compiler is needed for linking: install gcc and g++"

compiles_for_gpu() {
  [ -d "$1/lib/rustlib/src/rust/library/core" ] &&
    compgen -G "$1/lib/rustlib/*/bin/llc" >/dev/null &&
    compgen -G "$1/lib/rustlib/*/bin/self-contained/llvm-bitcode-linker" >/dev/null
}

own_rust=
if rustc --version 2>/dev/null | grep -qF "rustc $rust_version "; then own_rust=$(rustc --print sysroot); fi
gpu_rust=$own_rust
if ! compiles_for_gpu "$gpu_rust"; then
  gpu_rust=$tools/rust
  conda_install rust --no-deps "rust=$rust_version" "rust-src=$rust_version" \
    "rust-std-$(uname -m)-unknown-linux-gnu=$rust_version"
  [ -n "$own_rust" ] || export PATH=$gpu_rust/bin:$PATH
fi

# The command, the wheel and a new project need no toolkit.
case ${1:-} in run | install | wheel | new) return 0 ;; esac

# A toolkit has the driver's stub to link against, and the programs that the tests and benchmarks use.
is_toolkit() {
  [ -x "$1/bin/nvcc" ] && [ -x "$1/bin/nvdisasm" ] &&
    { [ -e "$1/lib64/stubs/libcuda.so" ] || [ -e "$1/targets/x86_64-linux/lib/stubs/libcuda.so" ]; }
}

if ! is_toolkit "$tools/cuda"; then
  for toolkit in "${CUDA_LIBRARY_PATH:-}" "${CUDA_PATH:-}" "${CUDA_HOME:-}" /usr/local/cuda /opt/cuda; do
    if [ -n "$toolkit" ] && is_toolkit "$toolkit"; then
      mkdir -p "$tools" && rm -rf "$tools/cuda" && ln -s "$toolkit" "$tools/cuda"
      break
    fi
  done
fi
if [ ! -L "$tools/cuda" ] || ! is_toolkit "$tools/cuda"; then
  conda_install cuda cuda-version=13.0 cuda-nvcc-tools cuda-nvdisasm cuda-nvvm-tools cuda-nvvm-impl \
    cuda-{driver-dev,cudart-dev,cudart-static,nvcc-dev,crt-dev,cccl}_linux-64
fi

cuda_program() { echo "$tools/cuda/bin/$1"; }
