# One GPU: the first that CUDA_VISIBLE_DEVICES shows.
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
mixed_precision: "no"  # the recipe's bf16 decides
use_cpu: false
