# ZeRO-3 on several nodes. multi_node.slurm fills in the counts, the ranks and the address.
compute_environment: LOCAL_MACHINE
distributed_type: DEEPSPEED
num_machines: 2
num_processes: 16
mixed_precision: "no"  # the recipe's bf16 decides
use_cpu: false
machine_rank: 0
rdzv_backend: static
same_network: true
deepspeed_config:
  deepspeed_multinode_launcher: standard
  zero_stage: 3
  offload_optimizer_device: none
  offload_param_device: none
  zero3_init_flag: true
  zero3_save_16bit_model: true
