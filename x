#!/usr/bin/env bash
# Sets up what this machine lacks, under .toolchain/, and calls cargo.
#
#   ./x run demo | ./x test | ./x ANY-CARGO-COMMAND
#   ./x install                      the gridsync command, by cargo install
#   ./x new [--python] DIR [GIT-URL] a project of your own, with its host in Rust or in Python
#   ./x wheel DIR                    the Python package, as a wheel in DIR
#   ./x bench [--json] [FILTER...]   the ratio table; needs a GPU
#   ./x litmus DIR                   the simulator against a folder of litmus tests
#   ./x simulator-bench              the simulator's speed and memory
#   ./x bundle DIR                   a folder that runs on a GPU machine without Rust
#   ./x gpu-cargo COMMAND...         cargo for the GPU target, as in: ./x gpu-cargo clippy -p CRATE
#   ./x oldest-cargo COMMAND...      cargo of the oldest Rust that the device crates support
set -euo pipefail
here=$PWD
cd "$(dirname "$0")"
[ $# -gt 0 ] || { sed -n '2,12s/^# \?//p' "$(basename "$0")"; exit 2; }
. scripts/setup.sh

# Compiles the CUDA C++ baselines into target/baselines, for the card at hand, or else for Hopper.
baselines() {
  local folder=$PWD/target/baselines arch=sm_90 libraries=$tools/cuda
  if nvidia-smi -L >/dev/null 2>&1; then arch=native; fi
  if [ ! -e "$libraries/include/cusparse.h" ]; then
    conda_install cuda-libraries cuda-version=13.0 libcublas-dev libcusparse-dev
    libraries=$tools/cuda-libraries/targets/x86_64-linux
  fi
  compile() {
    if [ ! -e "$folder/$1" ] || [ -n "$(find benches/baselines -newer "$folder/$1")" ]; then
      "$(cuda_program nvcc)" -O3 -std=c++17 -arch="$arch" -shared -Xcompiler -fPIC -o "$folder/$1" "${@:2}" >&2
    fi
  }
  mkdir -p "$folder"
  compile libbaselines.so benches/baselines/*.cu
  # A library of its own, so that a machine without cuSPARSE loses only these rows.
  compile libsolver_baselines.so benches/baselines/libraries/*.cu -I"$libraries/include" \
    -L"$libraries/lib" -Xlinker -rpath="$libraries/lib" -lcusparse -lcublas
}

# Builds with these cargo arguments, and prints the path of the executable of the target named $1.
executable() {
  cargo "${@:2}" --message-format=json-render-diagnostics |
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
  new)
    parts=(examples/template/.)
    hint="'cargo test' runs its kernel on the simulator, and 'cargo run' on the GPU if there is one"
    if [ "${1:-}" = --python ]; then
      parts=(examples/template-python/. examples/template/kernels)
      hint="'pip install -r requirements.txt' and 'python main.py' run its kernel"
      shift
    fi
    out=$(cd "$here" && realpath -m "${1:?usage: ./x new [--python] DIR [GIT-URL]}")
    [ ! -e "$out" ] || die "$out exists already"
    mkdir -p "$out/.cargo"
    cp -r "${parts[@]}" rustfmt.toml "$out"
    for manifest in "$out/Cargo.toml" "$out/kernels/Cargo.toml" "$out/requirements.txt"; do
      [ -e "$manifest" ] || continue
      text=$(<"$manifest")
      echo "${text//file:\/\/\/path\/to\/gridsync/"${2:-file://$root}"}" >"$manifest"
    done
    cat >"$out/.cargo/config.toml" <<EOF
[env]
CUDA_LIBRARY_PATH = "$tools/cuda"
GRIDSYNC_RUST = "$gpu_rust"
GRIDSYNC_BUILD_DIR = { value = "target/ptx", relative = true }

# Simulated kernels are ordinary code, and slow unoptimised.
[profile.dev]
opt-level = 1
EOF
    echo "Made $out. There, $hint."
    ;;
  wheel)
    out=$(cd "$here" && realpath -m "${1:?usage: ./x wheel DIR}")
    if [ ! -x target/maturin/bin/maturin ]; then
      python3 -m venv --clear target/maturin >&2
      target/maturin/bin/pip install --quiet 'maturin>=1.9.4,<2' >&2
    fi
    [ $# -gt 1 ] || set -- "$1" --release
    exec target/maturin/bin/maturin build --compression-level 9 --out "$out" "${@:2}"
    ;;
  install) exec cargo install --locked --path . "$@" ;;
  litmus) exec cargo run --release -p gridsync-sim --example litmus -- "$(cd "$here" && realpath "${1:?usage: ./x litmus DIR}")" ;;
  simulator-bench) exec cargo bench --bench simulator -- "$@" ;;
  bench)
    baselines
    GRIDSYNC_BASELINES=$PWD/target/baselines exec cargo bench --bench ratios -- "$@"
    ;;
  bundle)
    out=$(cd "$here" && realpath -m "${1:?usage: ./x bundle DIR}")
    shift
    mkdir -p "$out"
    install -s "$(executable gridsync build --release --bin gridsync "$@")" "$out/gridsync"
    install -s "$(executable suite test --no-run --test suite "$@")" "$out/suite"
    install -s "$(executable ratios test --release --no-run --bench ratios "$@")" "$out/ratios"
    install -s "$(CARGO_TARGET_DIR=target executable algorithms build --manifest-path examples/algorithms/Cargo.toml "$@")" "$out/algorithms"
    install -s "$(CARGO_TARGET_DIR=target executable rust-cuda-example build --manifest-path examples/rust-cuda/Cargo.toml)" "$out/cuda-std"
    # Each holds the PTX of every kernel, for three architectures.
    gzip --force "$out/suite" "$out/ratios"
    baselines
    install -s target/baselines/*.so "$out"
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
