#!/bin/bash
#SBATCH --job-name=reweave
#SBATCH --array=1-8
#SBATCH --output=reweave-%A-%a.log
#
# One campaign, spread over a Slurm job array. The arguments are those of `reweave run`:
#
#   sbatch --cpus-per-task=16 --time=9:00:00 slurm_campaign.sh --time 8h -- ./shop_test
#   reweave merge reweave-JOB-*.rwv
#
# reweave takes its share of the campaign from Slurm's variables. A task fails only if it could not search:
# bugs are in the file that it leaves in the folder where it was submitted.
set -euo pipefail

# LMDB is unsafe on a network file system, so the archive stays on this node.
archive=$(mktemp -d)
trap 'rm -rf "$archive"' EXIT

# Every task must have the same seed for their shares to be disjoint.
reweave run --archive "$archive" --seed "${REWEAVE_SEED:-$SLURM_ARRAY_JOB_ID}" \
  --jobs "${SLURM_CPUS_PER_TASK:-1}" --keep-going "$@" &

# Slurm sends SIGTERM before it ends a job. reweave then stops, and what it has found is still handed back.
trap 'kill -TERM $! 2>/dev/null || true' TERM
status=0
wait $! || status=$?
wait

reweave pack --archive "$archive" -o "reweave-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID.rwv"
((status <= 1))
