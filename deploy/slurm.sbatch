#!/bin/sh
# One shard for each task of a job array. See docs/clusters.md.
#
#   sbatch deploy/slurm.sbatch SHARDS eval problems.jsonl --project PATH
#   ragsolver merge SHARDS/* --out run
#
# Submitting the same array again resumes the shards that did not finish.
#
#SBATCH --job-name=ragsolver
#SBATCH --array=0-15
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu
usage="usage: sbatch --array=0-LAST slurm.sbatch SHARDS COMMAND ARGUMENTS..."
shards=${1:?$usage} command=${2:?$usage} index=${SLURM_ARRAY_TASK_ID:?$usage}
shift 2

# The verdict cache is an SQLite file, which machines cannot share over a network file system.
exec "${RAGSOLVER:-ragsolver}" "$command" --workers "${SLURM_CPUS_PER_TASK:-1}" "$@" \
    --no-cache --shard "$index/$SLURM_ARRAY_TASK_COUNT" --out "$shards/$index"
