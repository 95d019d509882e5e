# PyTorch's own sharding of weights, optimizer and gradients.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 8
mixed_precision: "no"  # the recipe's bf16 decides
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_offload_params: false
  fsdp_activation_checkpointing: false  # the recipe's gradient_checkpointing decides
  fsdp_cpu_ram_efficient_loading: false  # every rank needs the reference model's weights
  fsdp_state_dict_type: FULL_STATE_DICT  # so that checkpoints load in plain transformers
