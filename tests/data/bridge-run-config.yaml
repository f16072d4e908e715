_target_: megatron.bridge.training.config.ConfigContainer
checkpoint:
  _target_: megatron.bridge.training.config.CheckpointConfig
  async_save: false
  async_strategy: mcore
  ckpt_format: fsdp_dtensor
  load: null
  save: checkpoints
comm_overlap: null
dataset:
  _target_: megatron.bridge.training.config.GPTDatasetConfig
  blend:
  - - corpus/web
    - corpus/code
  - - 0.7
    - 0.3
  eod_mask_loss: false
  seq_length: 8192
  split: 9999,8,2
ddp:
  _target_: megatron.bridge.training.config.DistributedDataParallelConfig
  average_in_collective: true
  data_parallel_sharding_strategy: optim_grads_params
  fp8_param_gather: true
  megatron_fsdp_version: 1
  reuse_grad_buf_for_mxfp8_param_ag: true
  use_distributed_optimizer: true
  use_megatron_fsdp: false
dist:
  _target_: megatron.bridge.training.config.DistributedInitConfig
  use_megatron_fsdp: true
  use_torch_fsdp2: false
env_vars: {}
mixed_precision: bf16_with_mxfp8_mixed
model:
  _target_: megatron.bridge.models.gpt_provider.GPTModelProvider
  activation_func:
    _call_: false
    _target_: torch.nn.functional.silu
  add_bias_linear: false
  attention_backend:
    _args_:
    - 5
    _call_: true
    _name_: auto
    _target_: megatron.core.transformer.enums.AttnBackend
  attention_dropout: 0.0
  bf16: true
  bias_activation_fusion: true
  context_parallel_size: 1
  ffn_hidden_size: 14336
  gated_linear_unit: true
  hidden_dropout: 0.0
  hidden_size: 4096
  layernorm_epsilon: 1.0e-05
  normalization: RMSNorm
  num_attention_heads: 32
  num_layers: 32
  num_query_groups: 8
  params_dtype:
    _call_: false
    _target_: torch.bfloat16
  pipeline_model_parallel_size: 1
  position_embedding_type: rope
  rotary_base: 500000.0
  seq_length: 8192
  share_embeddings_and_output_weights: false
  tensor_model_parallel_size: 1
  vocab_size: 128256
optimizer:
  _target_: megatron.bridge.training.config.OptimizerConfig
  grad_norm_skip_threshold: .inf
  lr: 0.0003
  reuse_grad_buf_for_mxfp8_param_ag: true
  use_distributed_optimizer: true
peft: null
train:
  _target_: megatron.bridge.training.config.TrainingConfig
  global_batch_size: 128
  micro_batch_size: 1
  train_iters: 1000
  train_samples: null
