# Ablation: a judge that reasons before its verdict.
extends: qwen2.5-7b-tinyv.yaml
verifier_model: zhangchenxu/TinyV-1.5B-Think
verifier_kv_cache_gib: 2
