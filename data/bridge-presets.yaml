# What names stand for in Megatron-Bridge 067f987df.

# Each recipe with the fields in which it differs from the defaults in bridge-settings.tsv.
mixed_precision:
  bf16_mixed: &bf16 {bf16: true, params_dtype: bf16, pipeline_dtype: bf16}
  fp16_mixed: &fp16 {fp16: true, params_dtype: fp16, pipeline_dtype: fp16, grad_reduce_in_fp32: false}
  bf16_with_fp8_delayed_scaling_mixed:
    <<:
      - *bf16
      - &delayed
        fp8: hybrid
        fp8_recipe: delayed
        fp8_amax_history_len: 1024
        fp8_amax_compute_algo: max
        fp8_param_gather: true
  fp16_with_fp8_delayed_scaling_mixed: {<<: [*fp16, *delayed]}
  bf16_with_mxfp8_mixed:
    <<:
      - *bf16
      - &mxfp8 {fp8: e4m3, fp8_recipe: mxfp8, fp8_param_gather: true, reuse_grad_buf_for_mxfp8_param_ag: true}
  fp16_with_mxfp8_mixed: {<<: [*fp16, *mxfp8]}
  bf16_with_fp8_current_scaling_mixed:
    <<:
      - *bf16
      - &current
        fp8: hybrid
        fp8_param_gather: true
        first_last_layers_bf16: true
        num_layers_at_start_in_bf16: 1
        num_layers_at_end_in_bf16: 1
  fp16_with_fp8_current_scaling_mixed: {<<: [*fp16, *current]}
  nemotron_h_bf16_with_fp8_current_scaling_mixed: &nemotron
    <<: [*bf16, *current]
    num_layers_at_start_in_bf16: 2
    num_layers_at_end_in_bf16: 2
  nanov2_bf16_with_fp8_current_scaling_mixed: {<<: *nemotron, fp8_recipe: blockwise}
  bf16_with_fp8_subchannel_scaling_mixed: {<<: *bf16, fp8: hybrid, fp8_recipe: blockwise}
  fp16_with_fp8_subchannel_scaling_mixed: {<<: *fp16, fp8: hybrid, fp8_recipe: blockwise}
  bf16_with_nvfp4_mixed: &nvfp4 {<<: *bf16, fp4: e2m1, fp4_param_gather: true}
  nemotron_3_super_bf16_with_nvfp4_mixed: {<<: *nvfp4, first_last_layers_bf16: true, num_layers_at_end_in_bf16: 14}

# Each spelling with the name that rules know. The first for a name is PyTorch's, which --fix writes.
dtypes:
  {float32: fp32, fp32: fp32, "32": fp32, 32-true: fp32,
   float16: fp16, fp16: fp16, half: fp16, "16": fp16, 16-mixed: fp16,
   bfloat16: bf16, bf16: bf16, bf16-mixed: bf16,
   float8_e4m3fn: fp8, float8_e5m2: fp8, uint8: fp8, fp8: fp8}
activations:
  {gelu: gelu, silu: silu, relu: relu, sigmoid: sigmoid, tanh: tanh, quick_gelu: quick_gelu,
   squared_relu: squared_relu, relu2: squared_relu, fast_gelu: fast_gelu, gelu_pytorch_tanh: fast_gelu}

# The values of bridge.dataset: the classes of each, and keys that no other has.
datasets:
  gpt: {classes: [GPTDatasetConfig, GPTFIMDatasetConfig], keys: [blend, blend_per_split, data_path]}
  mock: {classes: [MockGPTDatasetConfig]}
  sft:
    classes: [GPTSFTDatasetConfig, FinetuningDatasetConfig]
    keys: [dataset_root, hf_dataset, enable_offline_packing, offline_packing_specs]
  hugging-face: {classes: [DirectHFSFTDatasetConfig], keys: [source, source_weights]}
  energon: {classes: [EnergonDatasetConfig], keys: [task_encoder, packing_buffer_size]}
  mock-vision: {classes: [MockVLMSFTDatasetConfig], keys: [num_base_examples]}

# The values of a source's dataset_name. needs: a key of adapter_kwargs.
hugging_face_datasets:
  cord_v2: {splits: [train, validation, test]}
  cv17: {splits: [train, validation, test, validated]}
  gsm8k: {splits: [train, test]}
  llava_video_178k: {splits: [train, open_ended], needs: video_root_path}
  medpix: {splits: [train, validation]}
  openmathinstruct2: {splits: [train, train_1M, train_2M, train_5M]}
  openmathinstruct2_thinking: {splits: [train, train_1M, train_2M, train_5M]}
  raven: {splits: [train]}
  rdr: {splits: [train]}
  squad: {splits: [train, validation]}
  tulu3: {splits: [train]}
schema_adapters:
  {cord_v2, cv17, default_audio, gsm8k, llava_video_178k, medpix, openmathinstruct2, openmathinstruct2_thinking, raven,
   rdr, squad, valor32k_avqa}
