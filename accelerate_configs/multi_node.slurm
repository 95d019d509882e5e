#!/bin/bash
# From the checkout, with its environment active:
#   sbatch --nodes 4 accelerate_configs/multi_node.slurm --config recipes/paper/qwen2.5-7b-tinyv.yaml
# The nodes must share the output folder. If they have no internet, run `tinyv download RECIPE` first,
# and export HF_HUB_OFFLINE=1. Submit the same line again to go on from the last checkpoint.
#SBATCH --job-name=tinyv
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@1200
set -euo pipefail

# After SIGTERM the run finishes its rollout and saves. The launcher would wait only 30 seconds for that.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=1200

gpus_per_node=${SLURM_GPUS_PER_NODE##*:}
main_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# The inner shell is there to read each node's own SLURM_NODEID.
srun --kill-on-bad-exit bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' launch \
    --config_file accelerate_configs/multi_node.yaml \
    --num_machines "$SLURM_NNODES" \
    --num_processes $((SLURM_NNODES * gpus_per_node)) \
    --main_process_ip "$main_node" \
    --main_process_port "${MASTER_PORT:-29500}" \
    train.py "$@"
