#!/usr/bin/env bash
# Sets up what this machine lacks, under .toolchain/, and calls cargo.
#
#   ./x run demo | ./x test | ./x ANY-CARGO-COMMAND
#   ./x bench [--json] [FILTER...]   the ratio table; needs a GPU
#   ./x simulator-bench              the simulator's speed and memory
#   ./x bundle DIR                   a folder that runs on a GPU machine without Rust
#   ./x gpu-cargo COMMAND...         cargo for the GPU target, as in: ./x gpu-cargo clippy -p CRATE
#   ./x oldest-cargo COMMAND...      cargo of the oldest Rust that the device crates support
set -euo pipefail
here=$PWD
cd "$(dirname "$0")"
[ $# -gt 0 ] || { sed -n '2,9s/^# \?//p' "$(basename "$0")"; exit 2; }
. scripts/setup.sh

# Compiles the CUDA C++ baselines for the card at hand, or else for Hopper.
baselines() {
  local library=$PWD/target/libbaselines.so arch=sm_90
  if nvidia-smi -L >/dev/null 2>&1; then arch=native; fi
  if [ ! -e "$library" ] || [ -n "$(find benches/baselines -newer "$library")" ]; then
    mkdir -p target
    "$(cuda_program nvcc)" -O3 -std=c++17 -arch="$arch" -shared -Xcompiler -fPIC \
      benches/baselines/*.cu -o "$library" >&2
  fi
  echo "$library"
}

# Builds with these cargo arguments, and prints the path of the executable of the target named $1.
executable() {
  cargo "${@:2}" --release --message-format=json-render-diagnostics |
    sed -n "/\"name\":\"$1\"/s/.*\"executable\":\"\([^\"]*\)\".*/\1/p"
}

case " $* " in *[\ ,=]nvvm[\ ,]* | *" --all-features "*) . scripts/check-nvvm.sh ;; esac

command=$1
shift
case $command in
  setup) ;;
  oldest-cargo)
    conda_install rust-oldest --no-deps rust=1.85.0 rust-src=1.85.0 "rust-std-$(uname -m)-unknown-linux-gnu=1.85.0"
    PATH=$tools/rust-oldest/bin:$PATH CARGO_TARGET_DIR=target/oldest exec cargo "$@"
    ;;
  run) cd "$here" && exec cargo run --release --config "$root/.cargo/config.toml" --manifest-path "$root/Cargo.toml" -- "$@" ;;
  test) exec cargo test --workspace "$@" ;;
  simulator-bench) exec cargo bench --bench simulator -- "$@" ;;
  bench)
    GRIDSYNC_BASELINES=$(baselines)
    export GRIDSYNC_BASELINES
    exec cargo bench --bench ratios -- "$@"
    ;;
  bundle)
    out=$(cd "$here" && realpath -m "${1:?usage: ./x bundle DIR}")
    shift
    mkdir -p "$out"
    install -s "$(executable gridsync build --bin gridsync "$@")" "$out/gridsync"
    install -s "$(executable suite test --no-run --test suite "$@")" "$out/suite"
    install -s "$(executable ratios test --no-run --bench ratios "$@")" "$out/ratios"
    install -s "$(baselines)" "$out/libbaselines.so"
    install scripts/run-bundle.sh "$out/run"
    echo "Copy $out ($(du -sh "$out" | cut -f1)) to the GPU machine, and start its 'run'."
    ;;
  gpu-cargo)
    PATH=$gpu_rust/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=target/gpu \
      RUSTFLAGS="-Zcrate-attr=feature(abi_ptx) -Aunused_features ${RUSTFLAGS:-}" \
      exec cargo "$1" --target nvptx64-nvidia-cuda -Zbuild-std=core "${@:2}"
    ;;
  *) exec cargo "$command" "$@" ;;
esac
