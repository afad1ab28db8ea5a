#!/usr/bin/env bash
# Prints the rows decode/* as JSON. Needs a Hopper card or later, and nvcc.
#
#   rivals/bench.sh MEASURE [--torch]     MEASURE is the `measure` program. --torch adds that rival, and minutes.
#
# With no cargo here, bring the folder `kernels` that `measure compile 135M` makes beside the program.
set -euo pipefail
measure=$(realpath "${1:?usage: rivals/bench.sh MEASURE [--torch]}") rivals=$(dirname "$0") more=()
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "${2:-}" = --torch ]; then
  "$measure" seed 135M "$scratch/model"
  microseconds=$(python3 "$rivals/compiled.py" "$scratch/model")
  more=(--torch "$microseconds")
fi
nvcc -O3 -use_fast_math -std=c++17 -arch=native -shared -Xcompiler -fPIC "$rivals/dependent.cu" -o "$scratch/dependent.so"
"$measure" bench --dependent "$scratch/dependent.so" "${more[@]}"
