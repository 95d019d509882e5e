model_name_or_path: some/model
use_cpu: true
