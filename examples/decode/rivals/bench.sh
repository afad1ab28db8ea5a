#!/usr/bin/env bash
# Prints the rows decode/* as JSON. Needs a Hopper card or later, and nvcc.
#
#   rivals/bench.sh MEASURE [--long] [--torch]     MEASURE is the `measure` program.
#
# --long adds position 2,000 and a prompt of 1,000 tokens. --torch adds that rival. Each adds minutes.
# With no cargo here, bring the folder `kernels` that `measure compile 135M 360M 1B` makes beside the program.
set -euo pipefail
measure=$(realpath "${1:?usage: rivals/bench.sh MEASURE [--long] [--torch]}") rivals=$(dirname "$0") more=()
shapes=(135M 360M 1B) libraries=() compilers=()
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for option in "${@:2}"; do
  case $option in
    --long) more+=(--long) ;;
    --torch)
      "$measure" seed 135M "$scratch/model"
      microseconds=$(python3 "$rivals/compiled.py" "$scratch/model")
      more+=(--torch "$microseconds")
      ;;
    *) echo "there is no option $option" >&2 && exit 2 ;;
  esac
done
for name in "${shapes[@]}"; do
  nvcc -O3 -use_fast_math -std=c++17 -arch=native -shared -Xcompiler -fPIC "-DSHAPES_$name" "$rivals/dependent.cu" -o "$scratch/$name.so" &
  libraries+=("$scratch/$name.so") compilers+=($!)
done
for compiler in "${compilers[@]}"; do wait "$compiler"; done
"$measure" bench --shapes "${shapes[@]}" --dependent "${libraries[@]}" "${more[@]}"
