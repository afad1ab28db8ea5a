#!/usr/bin/env bash
# Runs a bundle on a GPU machine: ./run [demo] [tests] [stress] [sanitize] [bench | json] [sweep] [scaling] [cases].
# With no word, the first five.
set -u
[ -z "${GRIDSYNC_MATRICES:-}" ] || GRIDSYNC_MATRICES=$(realpath "$GRIDSYNC_MATRICES")
cd "$(dirname "$0")"
export GRIDSYNC_REQUIRE_GPU=1 GRIDSYNC_BASELINES=$PWD CRITERION_HOME=${TMPDIR:-/tmp}/gridsync-criterion
[ $# -gt 0 ] || set -- demo tests stress sanitize bench
# Where a toolkit keeps cuSPARSE and cuBLAS, for the solver's baseline.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/usr/local/cuda/lib64

unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
for program in suite ratios; do
  gunzip <"$program.gz" >"$unpacked/$program" && chmod +x "$unpacked/$program" || exit
done

step() {
  case $1 in
    demo) ./gridsync --device gpu info && timeout 120 ./gridsync --device gpu demo && timeout 60 ./algorithms &&
      timeout 60 ./cuda-std ;;
    tests) timeout 400 "$unpacked/suite" --format terse gpu:: ;;
    stress) timeout 120 ./gridsync --device gpu stress --seconds "${STRESS_SECONDS:-40}" ;;
    sanitize)
      command -v compute-sanitizer >/dev/null || { echo "skipped: compute-sanitizer is not installed"; return; }
      # Kernels that fail on purpose break the rules that these tools check.
      local failed=0
      for tool in memcheck racecheck synccheck; do
        echo "$tool:"
        GRIDSYNC_RACECHECK=$([ "$tool" != racecheck ] || echo 1) GRIDSYNC_SMALL=1 \
          timeout 300 compute-sanitizer --tool "$tool" --error-exitcode 1 \
          "$unpacked/suite" --format terse --skip failure --skip a_panic --skip cancelled \
          --skip a_crew_that --skip its_crew_strands --skip unattended --skip _and_trap \
          --skip a_misused_channel --skip past_its_bound --skip that_has_failed gpu:: || failed=1
      done
      return $failed
      ;;
    bench) timeout 300 "$unpacked/ratios" 2>"$CRITERION_HOME.log" || { tail "$CRITERION_HOME.log"; return 1; } ;;
    sweep | scaling | cases | json) timeout 300 "$unpacked/ratios" "--$1" ;;
    *) echo "unknown step: $1" && return 2 ;;
  esac
}

status=0
for name; do
  step "$name" || { echo "FAILED: $name" >&2; status=1; }
done
exit $status
