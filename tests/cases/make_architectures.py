"""Exports tiny models of published architectures, with random weights. Run it with scripts/python."""

import torch
import transformers
from torch.export import Dim

from program_case import Function, Method, make_from_command_line, write_methods

LAYER = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24, "num_hidden_layers": 1}


def tokens(length, batch=1, vocabulary=40):
    return torch.randint(3, vocabulary, (batch, length))


def padding_mask(length, batch=1):
    """The last sequence is padded by a third."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - length // 3 :] = 0
    return mask


def length_axis(name="length", longest=48, shortest=2):
    return {1: Dim(name, min=shortest, max=longest)}


def write(folder, about, model, call, calls, dynamic_axes=None):
    # Fresh weights have zero biases, unit norms and nearly uniform attention, which would hide mistakes.
    for weight in model.parameters():
        weight.add_(0.2 * torch.randn_like(weight))
    write_methods(folder, about, {"forward": Method(Function(call, model).eval(), calls, dynamic_axes)}, delegate=True)


def logits(model, ids):
    return model(input_ids=ids, use_cache=False).logits


def gpt2(folder):
    config = transformers.GPT2Config(
        vocab_size=320, n_embd=16, n_inner=24, n_layer=1, n_head=2, n_positions=64, bos_token_id=1, eos_token_id=2
    )
    calls = [(tokens(length, vocabulary=320),) for length in (5, 11, 1)]
    model = transformers.GPT2LMHeadModel(config)
    write(folder, "GPT-2: tokens to each one's logits.", model, logits, calls, [length_axis(longest=63, shortest=1)])


def bert(folder):
    def call(model, ids, mask):
        result = model(input_ids=ids, attention_mask=mask)
        return result.last_hidden_state, result.pooler_output

    config = transformers.BertConfig(**LAYER | {"num_hidden_layers": 2}, vocab_size=40, max_position_embeddings=64)
    calls = [(tokens(length, 2), padding_mask(length, 2)) for length in (9, 37, 3)]
    write(folder, "BERT on a padded batch of two.", transformers.BertModel(config), call, calls, [length_axis()] * 2)


def t5(folder):
    def call(model, ids, mask, decoder_ids):
        return model(input_ids=ids, attention_mask=mask, decoder_input_ids=decoder_ids, use_cache=False).logits

    config = transformers.T5Config(
        vocab_size=40,
        d_model=16,
        d_kv=4,
        d_ff=16,
        num_layers=1,
        num_heads=2,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=20,
    )
    calls = [(tokens(source), padding_mask(source), tokens(target)) for source, target in ((9, 5), (30, 12))]
    axes = [length_axis()] * 2 + [length_axis("target", 32)]
    model = transformers.T5ForConditionalGeneration(config)
    write(folder, "T5: relative position biases and cross attention.", model, call, calls, axes)


def gemma3(folder):
    config = transformers.Gemma3TextConfig(
        **LAYER,
        vocab_size=40,
        num_key_value_heads=1,
        head_dim=8,
        query_pre_attn_scalar=8,
        sliding_window=6,
        final_logit_softcapping=5.0,
    )
    calls = [(tokens(length),) for length in (9, 21)]
    model = transformers.Gemma3ForCausalLM(config)
    write(folder, "Gemma 3: rotary, grouped heads and a sliding window.", model, logits, calls, [length_axis()])


def image_features(model, image):
    return model(pixel_values=image).last_hidden_state


def swin(folder):
    config = transformers.SwinConfig(
        image_size=8, patch_size=2, embed_dim=8, depths=[2], num_heads=[2], window_size=2, mlp_ratio=1
    )
    model = transformers.SwinModel(config, add_pooling_layer=False)
    write(folder, "Swin: plain and shifted windows.", model, image_features, [(torch.randn(1, 3, 8, 8),)])


def convnext(folder):
    model = transformers.ConvNextModel(transformers.ConvNextConfig(num_stages=2, hidden_sizes=[6, 8], depths=[1, 1]))
    write(folder, "ConvNeXt in two stages.", model, image_features, [(torch.randn(1, 3, 16, 24),)])


def wav2vec2(folder):
    def call(model, audio):
        return model(audio).last_hidden_state

    config = transformers.Wav2Vec2Config(
        **LAYER,
        conv_dim=(8, 8),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=4,
    )
    calls = [(torch.randn(1, samples),) for samples in (200, 333)]
    about = "wav2vec2: strided and grouped 1-d convolutions, group norm and weight norm."
    write(folder, about, transformers.Wav2Vec2Model(config), call, calls, [{1: Dim.AUTO(min=100, max=400)}])


if __name__ == "__main__":
    writers = (gpt2, bert, t5, gemma3, swin, convnext, wav2vec2)
    make_from_command_line(__doc__, {writer.__name__: writer for writer in writers})
