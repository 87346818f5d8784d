#!/bin/bash
# One campaign, spread over GNU parallel's jobs. After the number of shards come the arguments of `reweave run`:
#
#   PARALLEL='--sshloginfile hosts --jobs 1' parallel_campaign.sh 8 --time 8h -- /opt/shop/shop_test
#
# The results are merged into the usual archive. The script fails only if a shard could not search.
set -euo pipefail

# Runs on each machine. Its standard output is the file that it hands back.
# shellcheck disable=SC2317 # GNU parallel calls it.
search() {
  local shard=$1 seed=$2 archive status=0
  shift 2
  archive=$(mktemp -d)
  reweave run --archive "$archive" --shard "$shard" --seed "$seed" --keep-going "$@" >&2 </dev/null || status=$?
  reweave pack --archive "$archive" -o - || status=2
  rm -rf "$archive"
  ((status <= 1))
}
export -f search

shards=${1:?usage: parallel_campaign.sh SHARDS [OPTIONS] -- PROGRAM [ARGS]}
shift
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# The arguments travel as one quoted word, so that GNU parallel takes none of them for its own syntax.
status=0
for ((shard = 1; shard <= shards; shard++)); do
  printf '%s\0' "$(printf '%q ' search "$shard/$shards" "${REWEAVE_SEED:-$$}" "$@")"
done | parallel --null --env search --results "$results/{#}.rwv" eval >/dev/null || status=2

reweave merge "$results"/*.rwv
exit $status
