# A whole copy of model and optimizer on each GPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
mixed_precision: "no"  # the recipe's bf16 decides
use_cpu: false
