#!/usr/bin/env bash
# The checks that need a card: seeded weights against `transformers`, and two long runs, which must agree.
#
#   checks/card.sh MEASURE [compare | soak]     MEASURE is the `measure` program. The default is both parts.
#
# With no cargo here, bring the folder `kernels` that `measure compile 135M 360M 1B unusual` makes beside the program.
set -uo pipefail
measure=$(realpath "${1:?usage: checks/card.sh MEASURE [compare | soak]}") part=${2:-both} failed=0
case $part in both | compare | soak) ;; *) echo "there is no part $part" >&2 && exit 2 ;; esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "$part" != soak ]; then
  for shapes in 135M 360M 1B unusual; do
    "$measure" seed $shapes "$scratch/$shapes" || failed=1
  done
  python3 "$(dirname "$0")/compare.py" "$measure" "$scratch"/* || failed=1
fi
if [ "$part" != compare ]; then
  for run in first second; do
    "$measure" soak 135M --tokens 50000 | tee "$scratch/$run" || failed=1
  done
  if [ "$(sed 's/.*digest//' "$scratch/first")" != "$(sed 's/.*digest//' "$scratch/second")" ]; then
    echo "FAILED: the two runs made different tokens"
    failed=1
  fi
fi
exit $failed
