# One file for each built-in rule of Megatron-Bridge that trips it, on 8 GB200 GPUs. For a rule that sets something,
# `gives` is a setting and the value that it ends with.

bridge.layout.ranks:
  file: {model: {dist_train: {use_dist_train: true, language_world_size: 4}}}
  gives: {bridge.ranks: 4}
bridge.layout.world-size: {file: {model: {tensor_model_parallel_size: 3}}}
bridge.layout.likely-replicas:
  file: {model: {tensor_model_parallel_size: 2}}
  gives: {bridge.likely_data_parallel_size: 4}
bridge.layout.replicas:
  file: {model: {tensor_model_parallel_size: 2, pipeline_model_parallel_size: 2, context_parallel_size: 1}}
  gives: {bridge.data_parallel_size: 2}
bridge.batch.micro: {file: {train: {micro_batch_size: 0}}}
bridge.batch.global: {file: {train: {global_batch_size: ~}}}
bridge.fsdp.version: {file: {dist: {use_megatron_fsdp: true}}, gives: {bridge.fsdp: 1}}
bridge.graphs.no-old-scope: {file: {model: {cuda_graph_modules: attn}}, gives: {model.cuda_graph_scope: null}}
bridge.graphs.modules: {file: {model: {cuda_graph_modules: "attn,full"}}, gives: {bridge.graph_modules: ["attn"]}}
bridge.graphs.full-iteration:
  file: {model: {cuda_graph_impl: local, cuda_graph_scope: full_iteration}}
  gives: {bridge.is_full_iteration_graph: true}
bridge.dataset.kinds: {file: {dataset: {dataset_root: data}}, gives: {bridge.is_finetuning: true}}

bridge.overlap.energon:
  file: {dataset: {packing_buffer_size: 8}, model: {delay_wgrad_compute: true}}
  gives: {model.delay_wgrad_compute: false}
bridge.overlap.energon-section:
  file: {dataset: {packing_buffer_size: 8}, comm_overlap: {delay_wgrad_compute: true}}
  gives: {comm_overlap.delay_wgrad_compute: false}
bridge.overlap.tensor-off:
  file: {comm_overlap: {tp_comm_overlap: true}, model: {sequence_parallel: false}}
  gives: {comm_overlap.tp_comm_overlap: false}
bridge.overlap.experts: {file: {comm_overlap: {overlap_moe_expert_parallel_comm: true}, model: {num_moe_experts: 1}}}
bridge.overlap.graphed-wgrad-fusion:
  file: {comm_overlap: {delay_wgrad_compute: true}, model: {cuda_graph_modules: [attn],
    gradient_accumulation_fusion: false}}
bridge.overlap.graphed-wgrad-bias:
  file: {comm_overlap: {delay_wgrad_compute: true}, model: {cuda_graph_modules: [attn], add_qkv_bias: true}}
bridge.overlap.takes-tensor:
  file: {comm_overlap: {tp_comm_overlap: ~}, model: {tp_comm_overlap: true}}
  gives: {model.tp_comm_overlap: false}
bridge.overlap.takes-deferred-wgrad:
  file: {comm_overlap: {defer_embedding_wgrad_compute: ~}, model: {defer_embedding_wgrad_compute: true}}
  gives: {model.defer_embedding_wgrad_compute: false}
bridge.overlap.takes-expert-comm:
  file: {comm_overlap: {overlap_moe_expert_parallel_comm: ~}, model: {overlap_moe_expert_parallel_comm: true}}
  gives: {model.overlap_moe_expert_parallel_comm: false}
bridge.overlap.takes-delayed-wgrad:
  file: {comm_overlap: {delay_wgrad_compute: ~}, model: {delay_wgrad_compute: true}}
  gives: {model.delay_wgrad_compute: false}
bridge.overlap.takes-deferral-limit:
  file: {comm_overlap: {wgrad_deferral_limit: ~}}
  gives: {model.wgrad_deferral_limit: -1}
bridge.overlap.takes-buffers:
  file: {comm_overlap: {tp_comm_overlap_cfg: ~}, model: {tp_comm_overlap_cfg: x}}
  gives: {model.tp_comm_overlap_cfg: null}
bridge.overlap.takes-backend:
  file: {comm_overlap: {tp_comm_overlap: true, tp_comm_bootstrap_backend: mpi}}
  gives: {model.tp_comm_bootstrap_backend: mpi}
bridge.overlap.takes-p2p:
  file: {comm_overlap: {overlap_p2p_comm: ~}, model: {pipeline_model_parallel_size: 2,
    virtual_pipeline_model_parallel_size: 2}}
  gives: {model.overlap_p2p_comm: true}
bridge.overlap.takes-batched-p2p:
  file: {comm_overlap: {batch_p2p_comm: ~}, model: {pipeline_model_parallel_size: 2,
    virtual_pipeline_model_parallel_size: ~}}
  gives: {model.batch_p2p_comm: true}
bridge.overlap.takes-buckets:
  file: {comm_overlap: {bucket_size: ~}, ddp: {use_distributed_optimizer: true}, model: {tensor_model_parallel_size: 1,
    pipeline_model_parallel_size: 2, context_parallel_size: 1, virtual_pipeline_model_parallel_size: ~}}
  gives: {ddp.bucket_size: 134217728}
bridge.overlap.takes-reduce:
  file: {comm_overlap: {overlap_grad_reduce: ~}, ddp: {use_distributed_optimizer: true},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 2, context_parallel_size: 1,
    virtual_pipeline_model_parallel_size: ~}}
  gives: {ddp.overlap_grad_reduce: true}
bridge.overlap.takes-gather:
  file: {comm_overlap: {overlap_param_gather: ~}, ddp: {use_distributed_optimizer: true},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 2, context_parallel_size: 1,
    virtual_pipeline_model_parallel_size: ~}}
  gives: {optimizer.overlap_param_gather: true}
bridge.overlap.takes-alignment:
  file: {comm_overlap: {align_param_gather: ~}, ddp: {use_distributed_optimizer: true},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 2, context_parallel_size: 1,
    virtual_pipeline_model_parallel_size: 2}}
  gives: {ddp.align_param_gather: true}
bridge.overlap.takes-step-gather:
  file: {comm_overlap: {overlap_param_gather_with_optimizer_step: ~}, ddp: {use_distributed_optimizer: true},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 2, context_parallel_size: 1,
    virtual_pipeline_model_parallel_size: ~}}
  gives: {optimizer.overlap_param_gather_with_optimizer_step: false}
bridge.overlap.takes-ddp-wgrad:
  file: {comm_overlap: {delay_wgrad_compute: ~}, ddp: {use_distributed_optimizer: true},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 2, context_parallel_size: 1,
    virtual_pipeline_model_parallel_size: ~}}
  gives: {ddp.delay_wgrad_compute: false}

bridge.packing.two-kinds: {file: {dataset: {enable_offline_packing: true, enable_in_batch_packing: true}}}
bridge.packing.needs-specs: {file: {dataset: {enable_offline_packing: true, offline_packing_specs: ~}}}
bridge.packing.specs-unused:
  file: {dataset: {enable_offline_packing: false, offline_packing_specs: {pad_seq_to_mult: 1}}}
bridge.packing.sizes: {file: {dataset: {offline_packing_specs: {packed_sequence_size: -1}}}}
bridge.packing.longest-sequence:
  file: {dataset: {offline_packing_specs: {packed_sequence_size: 8, max_single_sequence_length: 9}}}
bridge.packing.rewrite-with-paths:
  file: {dataset: {hf_rewrite: true, offline_packing_specs: {packed_val_data_path: v.parquet}}}
bridge.packing.padded:
  file: {dataset: {offline_packing_specs: {}, dataset_kwargs: {pad_to_max_length: true}}}
  gives: {bridge.is_padded_to_length: true}
bridge.packing.boundaries-need-padding:
  file: {dataset: {offline_packing_specs: {pad_cu_seqlens: true}, dataset_kwargs: ~}}
bridge.packing.graphs-need-padding:
  file: {dataset: {offline_packing_specs: {}, dataset_kwargs: ~}, model: {cuda_graph_impl: transformer_engine}}
bridge.packing.graphs-need-boundaries:
  file: {dataset: {offline_packing_specs: {pad_cu_seqlens: false}}, model: {cuda_graph_impl: full_iteration}}
bridge.packing.offline-micro-batch: {file: {dataset: {enable_offline_packing: true}, train: {micro_batch_size: 2}}}
bridge.packing.in-batch-micro-batch: {file: {dataset: {enable_in_batch_packing: true}, train: {micro_batch_size: 1}}}
bridge.packing.energon-alone: {file: {dataset: {packing_buffer_size: 8, enable_in_batch_packing: true}}}
bridge.packing.energon-micro-batch: {file: {dataset: {packing_buffer_size: 8}, train: {micro_batch_size: 2}}}
bridge.packing.energon-encoder:
  file: {dataset: {packing_buffer_size: 8, task_encoder: {_target_: m.HFEnergonTaskEncoderConfig}}}
bridge.packing.energon-loss: {file: {dataset: {packing_buffer_size: 8}, model: {calculate_per_token_loss: false}}}
bridge.packing.energon-average: {file: {dataset: {packing_buffer_size: 8}, ddp: {average_in_collective: true}}}
bridge.packing.energon-mtp: {file: {dataset: {packing_buffer_size: 8}, model: {mtp_num_layers: 1}}}
bridge.packing.energon-graphs: {file: {dataset: {packing_buffer_size: 8}, model: {vision_cuda_graph_impl: local}}}
bridge.packing.energon-split-training:
  file: {dataset: {packing_buffer_size: 8}, model: {dist_train: {use_dist_train: true}}}
bridge.packing.energon-pipeline: {file: {dataset: {packing_buffer_size: 8}, model: {pipeline_model_parallel_size: 2}}}
bridge.padding.fixed-length:
  file: {dataset: {pad_to_max_length: false}, model: {expert_model_parallel_size: 2}}
  gives: {dataset.pad_to_max_length: true}
bridge.padding.evaluation-context: {file: {dist: {eval_context_parallel_size: 0}}}
bridge.padding.multiple:
  file: {model: {context_parallel_size: 2, tensor_model_parallel_size: 4, sequence_parallel: true}}
  gives: {bridge.padding_multiple: 8}
bridge.padding.length: {file: {dataset: {source: {}, seq_length: 10}, model: {context_parallel_size: 2}}}
bridge.padding.positive: {file: {dataset: {pad_to_multiple_of: 0}}}
bridge.padding.packed:
  file: {dataset: {enable_in_batch_packing: true}, model: {context_parallel_size: 2, tensor_model_parallel_size: 1,
    sequence_parallel: false}}
  gives: {dataset.in_batch_packing_pad_to_multiple_of: 4}
bridge.padding.unpacked:
  file: {dataset: {pad_to_multiple_of: 6}, model: {context_parallel_size: 2}}
  gives: {dataset.pad_to_multiple_of: 12}

bridge.dataset.old-length:
  file: {dataset: {_target_: m.GPTDatasetConfig, sequence_length: 8}}
  gives: {dataset.seq_length: 8}
bridge.dataset.length: {file: {dataset: {seq_length: 0}}}
bridge.dataset.epochs: {file: {train: {num_epochs: 2}, dataset: {data_path: corpus}}}
bridge.dataset.epochs-loader: {file: {train: {num_epochs: 2}, dataset: {dataloader_type: cyclic}}}
bridge.dataset.workers: {file: {dataset: {num_workers: -1}}}
bridge.dataset.no-workers:
  file: {dataset: {num_workers: 0, persistent_workers: true}}
  gives: {dataset.persistent_workers: false}
bridge.dataset.mock-with-blend: {file: {dataset: {_target_: m.MockGPTDatasetConfig, blend: [[a], ~]}}}
bridge.dataset.cache-path: {file: {dataset: {fast_cache_load: true, path_to_cache: ~}}}
bridge.dataset.fast-cache-blend: {file: {dataset: {fast_cache_load: true, data_path: corpus}}}
bridge.dataset.per-split:
  file: {dataset: {blend_per_split: [~, [[a], ~], ~]}}
  gives: {bridge.has_data_per_split: true}
bridge.dataset.two-blends: {file: {dataset: {blend_per_split: [[[a], ~], ~, ~], split: "9,1,0"}}}
bridge.dataset.weights-per-split: {file: {dataset: {blend_per_split: [[[a, b], [1]], ~, ~]}}}
bridge.dataset.weights: {file: {dataset: {blend: [[a, b], [1]]}}}
bridge.dataset.split: {file: {dataset: {data_path: corpus, split: ~}}}
bridge.dataset.no-data: {file: {dataset: {blend: ~, data_path: ~, blend_per_split: ~}}}
bridge.dataset.masks: {file: {dataset: {data_path: corpus, eod_mask_loss: ~}}}
bridge.dataset.blank-text: {file: {dataset: {hf_processor_path: " "}}}
bridge.dataset.training-source: {file: {dataset: {source: {dataset_name: squat}}}}
bridge.dataset.sft-training-source: {file: {dataset: {hf_dataset: {dataset_name: squat}}}}
bridge.dataset.sft-validation-source: {file: {dataset: {hf_validation_dataset: {dataset_name: squat}}}}
bridge.dataset.sft-test-source: {file: {dataset: {hf_test_dataset: {dataset_name: squat}}}}
bridge.dataset.validation-source: {file: {dataset: {validation_source: {dataset_name: squat}, do_validation: true}}}
bridge.dataset.test-source: {file: {dataset: {test_source: {dataset_name: squat}, do_test: true}}}
bridge.dataset.preprocessing: {file: {dataset: {preprocessing: {prompt_template: "{question}"}}}}

bridge.sft.two-sources: {file: {dataset: {dataset_root: data, hf_dataset: {dataset_name: squad}}}}
bridge.sft.no-source: {file: {dataset: {dataset_root: ~, hf_dataset: ~}}}
bridge.sft.local-with-hub-options: {file: {dataset: {dataset_root: data, hf_rewrite: true}}}
bridge.sft.proportion: {file: {dataset: {hf_validation_proportion: 5}}}
bridge.sft.two-validations:
  file: {dataset: {hf_validation_proportion: 0.1, hf_validation_dataset: {dataset_name: squad}}}
bridge.sft.validation-unused: {file: {dataset: {hf_validation_proportion: 0.1, do_validation: false}}}
bridge.sft.test-unused: {file: {dataset: {hf_test_dataset: {dataset_name: gsm8k}, do_test: false}}}
bridge.sft.no-validation-split:
  file: {dataset: {hf_dataset: {dataset_name: gsm8k}, do_validation: true, hf_validation_dataset: ~,
    hf_validation_proportion: ~}}
bridge.sft.no-test-split: {file: {dataset: {hf_dataset: {dataset_name: squad}, do_test: true, hf_test_dataset: ~}}}
bridge.sft.sample-limit: {file: {dataset: {dataset_root: data, dataset_kwargs: {max_num_samples: 5}}}}
bridge.sft.preprocessing-twice:
  file: {dataset: {dataset_root: data, preprocessing: {}, dataset_kwargs: {add_eos: true}}}
bridge.hub.weights: {file: {dataset: {source: [{dataset_name: squad}, {dataset_name: rdr}], source_weights: [1, 0]}}}
bridge.hub.blend-validation: {file: {dataset: {source: [{}, {}], do_validation: true, validation_source: ~}}}
bridge.hub.blend-test: {file: {dataset: {source: [{}, {}], do_test: true, test_source: ~}}}
bridge.hub.remote-code: {file: {dataset: {hf_processor_kwargs: {trust_remote_code: true}}}}
bridge.energon.path: {file: {dataset: {task_encoder: {}, path: ~}}}
bridge.energon.sizes: {file: {dataset: {packing_buffer_size: 0}}}
bridge.energon.test: {file: {dataset: {task_encoder: {}, do_test: true}}}
bridge.energon.reserved-options: {file: {dataset: {task_encoder: {}, dataset_kwargs: {batch_size: 2}}}}
bridge.energon.encoder: {file: {dataset: {task_encoder: {patch_size: 0}}}}
bridge.energon.micro-batch: {file: {dataset: {task_encoder: {}, micro_batch_size: 1}, train: {micro_batch_size: 2}}}
bridge.energon.evaluation-batch:
  file: {dataset: {task_encoder: {}, micro_batch_size: 1, do_validation: true}, validation: {eval_micro_batch_size: 2}}
bridge.mock-vision.texts: {file: {dataset: {num_base_examples: 1, hf_processor_path: ~}}}
bridge.mock-vision.counts: {file: {dataset: {num_base_examples: 0}}}
bridge.mock-vision.image-size: {file: {dataset: {num_base_examples: 1, image_size: [256]}}}

bridge.graphs.off:
  file: {model: {cuda_graph_impl: none, cuda_graph_modules: [attn]}}
  gives: {model.cuda_graph_modules: []}
bridge.graphs.off-without-modules:
  file: {model: {cuda_graph_impl: none, cuda_graph_scope: full_iteration}}
  gives: {model.cuda_graph_scope: null}
bridge.graphs.local: {file: {model: {cuda_graph_impl: local, cuda_graph_modules: [mlp]}}}
bridge.hybrid.chunk: {file: {model: {mamba_chunk_size: 0}}}
bridge.hybrid.two-patterns: {file: {model: {hybrid_override_pattern: M, hybrid_layer_pattern: M}}}
bridge.hybrid.layers: {file: {model: {hybrid_layer_pattern: "M*|M-/MM"}}, gives: {bridge.pattern_layers: 4}}
bridge.hybrid.layer-count: {file: {model: {hybrid_override_pattern: "M*", num_layers: 3}}}
bridge.hybrid.layers-default: {file: {model: {hybrid_layer_pattern: "M*", num_layers: ~}}, gives: {model.num_layers: 2}}
bridge.model.pipeline-dtype:
  file: {model: {pipeline_dtype: ~, params_dtype: bfloat16}}
  gives: {model.pipeline_dtype: bf16}
bridge.model.sequence-parallel-off:
  file: {model: {sequence_parallel: true, tensor_model_parallel_size: 1}}
  gives: {model.sequence_parallel: false}
bridge.model.whole-experts:
  file: {model: {expert_tensor_parallel_size: ~, expert_model_parallel_size: 2, tensor_model_parallel_size: 2}}
  gives: {model.expert_tensor_parallel_size: 1}
bridge.model.hybridep-padding:
  file: {model: {moe_token_dispatcher_type: flex, moe_flex_dispatcher_backend: hybridep, cuda_graph_impl: none}}
  gives: {model.moe_hybridep_pad_uneven_dispatch_inputs: true}
bridge.model.ffn-default: {file: {model: {ffn_hidden_size: ~, hidden_size: 8}}, gives: {model.ffn_hidden_size: 32}}
bridge.model.head-width-default:
  file: {model: {kv_channels: ~, hidden_size: 8, num_attention_heads: 2}}
  gives: {model.kv_channels: 4}
bridge.model.groups-default:
  file: {model: {num_query_groups: ~, num_attention_heads: 2}}
  gives: {model.num_query_groups: 2}

bridge.train.no-length: {file: {train: {train_iters: ~, train_samples: ~, num_epochs: ~}}}
bridge.train.two-lengths: {file: {train: {train_iters: 5, train_samples: 80}}}
bridge.train.positive-length: {file: {train: {num_epochs: 0}}}
bridge.train.rampup: {file: {train: {train_samples: 80, rampup_batch_size: [8, 8, 40]}}}
bridge.scheduler.max-steps: {file: {scheduler: {max_steps: 5}, train: {train_iters: 10}}}
bridge.scheduler.weight-decay: {file: {scheduler: {start_weight_decay: 0.1, end_weight_decay: 0.01}}}
bridge.scheduler.override-and-resume:
  file: {scheduler: {override_opt_param_scheduler: true, use_checkpoint_opt_param_scheduler: true}}
bridge.scheduler.two-units: {file: {scheduler: {lr_warmup_iters: 5, lr_decay_samples: 80}}}
bridge.scheduler.two-warmups: {file: {scheduler: {lr_warmup_iters: 5, lr_warmup_fraction: 0.1}}}
bridge.scheduler.by-samples: {file: {train: {train_samples: 80}, scheduler: {lr_decay_iters: 5}}}
bridge.scheduler.by-iterations: {file: {train: {train_iters: 10}, scheduler: {lr_warmup_samples: 8}}}
bridge.scheduler.takes-max-steps:
  file: {scheduler: {max_steps: 20, lr_decay_iters: 10}, train: {train_iters: 10}}
  gives: {scheduler.lr_decay_iters: 20}
bridge.scheduler.decay-length: {file: {train: {train_iters: 0}, scheduler: {lr_decay_iters: ~}}}
bridge.scheduler.long-warmup: {file: {train: {train_iters: 10}, scheduler: {lr_warmup_iters: 100}}}
bridge.batch.divisible:
  file: {train: {global_batch_size: 12, micro_batch_size: 1}, model: {tensor_model_parallel_size: 1,
    pipeline_model_parallel_size: 1, context_parallel_size: 1}}
bridge.batch.likely-divisible: {file: {train: {global_batch_size: 12, micro_batch_size: 1}}}
bridge.batch.evaluation-layout: {file: {dist: {eval_context_parallel_size: 3}}}
bridge.batch.evaluation-unit:
  file: {validation: {eval_micro_batch_size: 3}, dist: {eval_context_parallel_size: 4},
    model: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 1, context_parallel_size: 1}}
  gives: {bridge.evaluation_unit: 6}
bridge.batch.evaluation: {file: {validation: {eval_global_batch_size: 10, eval_micro_batch_size: 4}}}
bridge.validation.old-eval-iters: {file: {train: {eval_iters: 7}}, gives: {validation.eval_iters: 7}}
bridge.validation.old-eval-interval: {file: {train: {eval_interval: 7}}, gives: {validation.eval_interval: 7}}
bridge.validation.old-skip-train: {file: {train: {skip_train: true}}, gives: {validation.skip_train: true}}

bridge.fsdp.both-kinds: {file: {ddp: {use_megatron_fsdp: true}, dist: {use_torch_fsdp2: true}}}
bridge.fsdp.on-in-both: {file: {ddp: {use_megatron_fsdp: true}}, gives: {dist.use_megatron_fsdp: true}}
bridge.fsdp.distributed-optimizer:
  file: {ddp: {use_megatron_fsdp: true}}
  gives: {optimizer.use_distributed_optimizer: true}
bridge.fsdp.decoupled-gradients:
  file: {ddp: {use_megatron_fsdp: true}, optimizer: {use_precision_aware_optimizer: true}}
  gives: {ddp.megatron_fsdp_use_decoupled_grad: true}
bridge.fsdp.no-averaging:
  file: {ddp: {use_megatron_fsdp: true, average_in_collective: true}}
  gives: {ddp.average_in_collective: false}
bridge.fsdp.no-buffer-reuse:
  file: {ddp: {use_megatron_fsdp: true, reuse_grad_buf_for_mxfp8_param_ag: true}}
  gives: {optimizer.reuse_grad_buf_for_mxfp8_param_ag: false}
bridge.fsdp.checkpoint-format:
  file: {ddp: {use_megatron_fsdp: true}, checkpoint: {save: out, ckpt_format: torch_dist}}
bridge.fsdp.likely-checkpoint-format: {file: {ddp: {use_megatron_fsdp: true}, checkpoint: {load: out}}}
bridge.fsdp.connections: {file: {ddp: {use_megatron_fsdp: true}, env_vars: {CUDA_DEVICE_MAX_CONNECTIONS: 1}}}
bridge.fsdp.manual-registration:
  file: {ddp: {use_megatron_fsdp: true, nccl_ub: true}}
  gives: {ddp.fsdp_manual_registration: true}
bridge.fsdp.registration-needs-buffers:
  file: {ddp: {use_megatron_fsdp: true, nccl_ub: false, fsdp_manual_registration: true}}
bridge.fsdp.weight-hashes:
  file: {ddp: {use_megatron_fsdp: true, data_parallel_sharding_strategy: optim_grads_params},
    train: {check_weight_hash_across_dp_replicas_interval: 5}}
bridge.fsdp.rank-order: {file: {dist: {use_megatron_fsdp: true, use_tp_pp_dp_mapping: true}}}
bridge.fsdp.off-needs-buffer-reuse:
  file: {mixed_precision: {fp8_param_gather: true, fp8_recipe: mxfp8, reuse_grad_buf_for_mxfp8_param_ag: false}}
bridge.fsdp.likely-needs-buffer-reuse: {file: {mixed_precision: {fp8_param_gather: true, fp8_recipe: mxfp8}}}
bridge.fsdp.format-needs-it:
  file: {dist: {use_megatron_fsdp: false}, checkpoint: {save: out, ckpt_format: fsdp_dtensor}}

bridge.fsdp2.model-precision: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {fp16: true}}}
bridge.fsdp2.optimizer-precision:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, optimizer: {bf16: false}}
bridge.fsdp2.parameters: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {params_dtype: fp32}}}
bridge.fsdp2.low-precision:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, mixed_precision: bf16_with_nvfp4_mixed}
bridge.fsdp2.model-parallel:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {context_parallel_size: 2}}
bridge.fsdp2.experts: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {num_moe_experts: 8}}}
bridge.fsdp2.chunks:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {virtual_pipeline_model_parallel_size: 2}}
bridge.fsdp2.random-init:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, rng: {data_parallel_random_init: true}}
bridge.fsdp2.hybrid-sharding:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2, outer_dp_sharding_strategy: optim}}
bridge.fsdp2.checkpoints: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, checkpoint: {load: out}}}
bridge.fsdp2.loss-scale: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, optimizer: {loss_scale: 8}}}
bridge.fsdp2.clipping: {file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, optimizer: {clip_grad: 1.0}}}
bridge.fsdp2.optimizer-kind:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, optimizer: {optimizer_cpu_offload: true}}
bridge.fsdp2.per-token-loss:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {calculate_per_token_loss: true}}
bridge.fsdp2.graphs:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}, model: {cuda_graph_impl: transformer_engine}}
bridge.fsdp2.sharding:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2, use_distributed_optimizer: true}}
  gives: {ddp.use_distributed_optimizer: false}
bridge.fsdp2.no-overlap:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2, overlap_grad_reduce: true}}
  gives: {ddp.overlap_grad_reduce: false}
bridge.fsdp2.no-fused-accumulation:
  file: {ddp: {use_megatron_fsdp: true, megatron_fsdp_version: 2}}
  gives: {model.gradient_accumulation_fusion: false}

bridge.sync.distributed-optimizer:
  file: {optimizer: {use_distributed_optimizer: true}}
  gives: {ddp.use_distributed_optimizer: true}
bridge.sync.parameter-overlap:
  file: {ddp: {overlap_param_gather: true}}
  gives: {optimizer.overlap_param_gather: true}
bridge.sync.random-tracker: {file: {rng: {te_rng_tracker: true}}, gives: {model.use_te_rng_tracker: true}}
bridge.sync.lazy-start: {file: {dist: {lazy_mpu_init: true}}, gives: {model.use_cpu_initialization: true}}
bridge.sync.sequence-length: {file: {model: {seq_length: 8}, dataset: {seq_length: 16}}}
bridge.precision.optimizer-formats: {file: {optimizer: {bf16: true, fp16: true}}}
bridge.precision.aware-optimizer:
  file: {model: {bf16: true}, optimizer: {use_precision_aware_optimizer: true, bf16: false}}
bridge.deterministic.fused-loss: {file: {model: {deterministic_mode: true, cross_entropy_loss_fusion: true}}}
bridge.deterministic.algorithm: {file: {model: {deterministic_mode: true}}}
bridge.offloading.implementation: {file: {model: {fine_grained_activation_offloading: true, transformer_impl: local}}}
bridge.offloading.weights: {file: {model: {fine_grained_activation_offloading: true}}}
bridge.graphs.nan-check:
  file: {model: {cuda_graph_impl: full_iteration}, rerun_state_machine: {check_for_nan_in_loss: true}}
bridge.graphs.random-tracker:
  file: {model: {cuda_graph_impl: full_iteration, use_te_rng_tracker: false}, rng: {te_rng_tracker: false}}
bridge.modelopt.fusion: {file: {model: {restore_modelopt_state: true, gradient_accumulation_fusion: true}}}
bridge.modelopt.checkpoints:
  file: {model: {restore_modelopt_state: true}, checkpoint: {non_persistent_ckpt_type: global}}
bridge.context.length: {file: {model: {context_parallel_size: 2, seq_length: 10}}}
bridge.context.finetuning-loss:
  file: {model: {context_parallel_size: 2, calculate_per_token_loss: false}, dataset: {dataset_root: data}}
bridge.context.finetuning-average:
  file: {model: {context_parallel_size: 2}, ddp: {average_in_collective: true}, dataset: {dataset_root: data}}
bridge.context.levels-missing: {file: {model: {cp_comm_type: a2a+p2p, hierarchical_context_parallel_sizes: ~}}}
bridge.context.levels: {file: {model: {context_parallel_size: 2, hierarchical_context_parallel_sizes: [2, 2]}}}
bridge.dispatcher.no-backend:
  file: {model: {moe_token_dispatcher_type: flex, moe_flex_dispatcher_backend: ~}}
  gives: {model.moe_token_dispatcher_type: alltoall}
bridge.dispatcher.deepep-hardware:
  file: {model: {moe_token_dispatcher_type: flex, moe_flex_dispatcher_backend: deepep}}

bridge.checkpoint.main-parameters: {file: {checkpoint: {load_main_params_from_ckpt: true, load_optim: true}}}
bridge.checkpoint.async-folder: {file: {checkpoint: {async_save: true, save: ~}}}
bridge.checkpoint.async-worker: {file: {checkpoint: {async_save: true, use_persistent_ckpt_worker: false}}}
bridge.checkpoint.async-format: {file: {checkpoint: {async_save: true, ckpt_format: torch}}}
bridge.checkpoint.async-strategy: {file: {checkpoint: {_target_: m.CheckpointConfig, async_strategy: fork}}}
bridge.checkpoint.integrity:
  file: {checkpoint: {_target_: m.CheckpointConfig, verify_integrity: true, ckpt_format: torch}}
bridge.checkpoint.export-format: {file: {checkpoint: {also_save_hf_checkpoint: true, ckpt_format: fsdp_dtensor}}}
bridge.checkpoint.export-source:
  file: {checkpoint: {also_save_hf_checkpoint: true, hf_source_path: ~}, model: {hf_model_id: ~},
    tokenizer: {tokenizer_model: ~}}
bridge.checkpoint.step: {file: {checkpoint: {ckpt_step: 100, load: ~}}}
bridge.checkpoint.resharding:
  file: {checkpoint: {dist_ckpt_optim_fully_reshardable: true, distrib_optim_fully_reshardable_mem_efficient: true}}
bridge.checkpoint.peft: {file: {peft: {dim: 8}, checkpoint: {pretrained_checkpoint: ~}}}
bridge.groups.gloo: {file: {dist: {use_decentralized_pg: true, use_gloo_process_groups: true}}}
bridge.groups.legacy-checkpoints:
  file: {dist: {use_gloo_process_groups: false}, optimizer: {use_distributed_optimizer: true},
    checkpoint: {ckpt_format: torch}}

bridge.logger.mlflow: {file: {logger: {mlflow_experiment: scaling, mlflow_run_name: ""}}}
bridge.logger.comet: {file: {logger: {comet_project: scaling, comet_experiment_name: ~}}}
bridge.profiling.two-profilers: {file: {profiling: {use_pytorch_profiler: true, use_nsys_profiler: true}}}
bridge.profiling.steps: {file: {profiling: {profile_step_start: 20, profile_step_end: 12}}}
bridge.straggler.scores:
  file: {nvrx_straggler: {enabled: true, calc_relative_gpu_perf: false, calc_individual_gpu_perf: false}}
bridge.straggler.interval: {file: {nvrx_straggler: {enabled: true, report_time_interval: 0}}}
bridge.straggler.thresholds: {file: {nvrx_straggler: {enabled: true, gpu_relative_perf_threshold: 70}}}
bridge.inspection.first-step:
  file: {tensor_inspect: {enabled: true, init_training_step: 0}, checkpoint: {ckpt_step: 9}}
  gives: {tensor_inspect.init_training_step: 9}
bridge.tokenizer.no-padding: {file: {tokenizer: {pad_vocab_size: true}}, gives: {tokenizer.pad_vocab_size: false}}
bridge.tokenizer.hub-options:
  file: {tokenizer: {trust_remote_code: true, hf_tokenizer_kwargs: {}}}
  gives: {tokenizer.trust_remote_code: false}
bridge.tokenizer.sentencepiece-options:
  file: {tokenizer: {sp_tokenizer_kwargs: {legacy: true}}}
  gives: {tokenizer.tokenizer_sentencepiece_legacy: true}

bridge.startup.seed: {file: {rng: {seed: 0}}}
bridge.startup.expert-layout: {file: {model: {expert_model_parallel_size: 16}}}
bridge.startup.optimizer-instances: {file: {ddp: {num_distributed_optimizer_instances: 3}}}
bridge.startup.decentralised-levels:
  file: {dist: {use_decentralized_pg: true}, model: {hierarchical_context_parallel_sizes: [2, 2]}}
bridge.startup.likely-uneven-stages: {file: {model: {num_layers: 30, pipeline_model_parallel_size: 4}}}
bridge.startup.experts-per-rank: {file: {model: {num_moe_experts: 6, expert_model_parallel_size: 4}}}
bridge.startup.sequence-length: {file: {model: {seq_length: 0}}}
