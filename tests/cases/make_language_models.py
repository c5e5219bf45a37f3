"""Exports tiny decoders with a KV cache through ExecuTorch's export_llm. Run it with scripts/python."""

import json
import tempfile
from functools import partial
from pathlib import Path

import torch
from executorch.examples.models.llama.export_llama_lib import export_llama, get_llama_model
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.examples.models.llama.source_transformation.quantize import get_quant_embedding_transform
from executorch.extension.llm.export.config.llm_config import LlmConfig

from program_case import Run, as_list, eager_runs, make_from_command_line, write_runs

VOCABULARY, LONGEST_PROMPT, CONTEXT = 320, 48, 96
SHAPE = {"n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "hidden_dim": 24, "vocab_size": VOCABULARY}
METADATA = {"get_bos_id": 1, "get_eos_ids": [2, 3]}
# The position and the token count of each call: prompts, single tokens, steps back, and the context's last slot.
STEPS = ((0, 7), (7, 1), (8, 1), (9, 37), (5, 1), (6, 3), (0, 47), (47, 47), (94, 1), (95, 1), (0, 1))


def random_checkpoint(width, work):
    (work / "params.json").write_text(json.dumps({"dim": width, **SHAPE}))
    weights = dict(construct_transformer(ModelArgs(dim=width, **SHAPE)).named_parameters())
    for name, weight in weights.items():
        weight.normal_(*((1, 0.2) if "norm" in name else (0, 1.3 / weight.shape[-1] ** 0.5)))
    torch.save({name: weight.data for name, weight in weights.items()}, work / "weights.pth")


def configure(work, custom_attention, embedding):
    config = LlmConfig()
    config.base.checkpoint, config.base.params = str(work / "weights.pth"), str(work / "params.json")
    config.base.metadata = json.dumps(METADATA)
    config.model.use_kv_cache, config.model.use_sdpa_with_kv_cache = True, custom_attention
    config.quantization.embedding_quantize = embedding
    config.export.max_seq_length, config.export.max_context_length = LONGEST_PROMPT, CONTEXT
    config.export.output_name = str(work / "model.pte")
    config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = True
    return config


def write(about, folder, *, width, custom_attention, embedding=None):
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        random_checkpoint(width, work)
        calls = [(torch.randint(VOCABULARY, (1, count)), torch.tensor([start])) for start, count in STEPS]
        # The reference has plain attention either way, so that it owes nothing to ExecuTorch's kernels.
        reference, _, metadata = get_llama_model(configure(work, False, None))
        if embedding:
            reference = get_quant_embedding_transform(embedding)(reference)
        runs = eager_runs("forward", reference, [(tokens, {"input_pos": start}) for tokens, start in calls])
        for run, inputs in zip(runs, calls, strict=True):
            run.inputs = inputs
        names = ("get_bos_id", "get_eos_ids", "get_max_seq_len", "get_max_context_len", "use_kv_cache")
        runs += [Run(name, [], as_list(metadata[name])) for name in names]
        write_runs(folder, about, Path(export_llama(configure(work, custom_attention, embedding))).read_bytes(), runs)


WRITERS = {
    "llm_custom_attention": partial(
        write,
        "A decoder with the llama:: operators and a 4-bit embedding: prompts, single tokens and steps back.",
        width=32,
        custom_attention=True,
        embedding="4,16",
    ),
    "llm_plain_attention": partial(
        write,
        "A decoder with attention in ATen operators: prompts, single tokens and steps back.",
        width=16,
        custom_attention=False,
    ),
}

if __name__ == "__main__":
    make_from_command_line(__doc__, WRITERS)
