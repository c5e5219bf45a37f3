"""Exports the Hugging Face model behind a case to ONNX. The case's name says which, and whether it is int8."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from workloads import SENTENCE_TOKENS, read_runs

# The repository and transformers' class for it.
MODELS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
    "whisper_encoder": ("openai/whisper-tiny", "AutoModel"),
    "vit": ("google/vit-base-patch16-224", "AutoModelForImageClassification"),
}
NAMES = {f"{model}_{precision}" for model in MODELS for precision in ("fp32", "int8")}


def export_float(kind: str, case: Path, path: Path) -> None:
    import torch
    import transformers

    repository, model_class = MODELS[kind]
    # Eager attention spares ONNX Runtime the NaN checks that the exporter adds to scaled_dot_product_attention.
    model = getattr(transformers, model_class).from_pretrained(repository, attn_implementation="eager")

    def sentence_embedding(tokens: Any, mask: Any) -> Any:
        hidden = model(input_ids=tokens, attention_mask=mask).last_hidden_state
        # The mean over real tokens, whose divisor cancels in the normalization.
        return torch.nn.functional.normalize((hidden * mask.unsqueeze(-1)).sum(dim=1))

    wrapper = torch.nn.Module()
    wrapper.model = model
    wrapper.forward = {
        "minilm": sentence_embedding,
        "whisper_encoder": lambda spectrogram: model.encoder(spectrogram).last_hidden_state,
        "vit": lambda image: model(image).logits,
    }[kind]
    inputs = tuple(map(torch.from_numpy, read_runs(case)[0].inputs))
    axes = [{1: torch.export.Dim("tokens", max=max(SENTENCE_TOKENS))}] * 2 if kind == "minilm" else None
    torch.onnx.export(wrapper.eval(), inputs, path, dynamic_shapes=axes, external_data=False, verbose=False)


def quantize(source: Path, path: Path) -> None:
    """As in the .pte files: int8 weights for each channel of a linear layer, and inputs quantized at run time."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = onnx.load(source)
    del model.graph.value_info[:]  # the quantizer transposes Gemm's weights, and then trips over their old shapes
    quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], per_channel=True, weight_type=QuantType.QInt8)


def export(case: Path, path: Path) -> None:
    kind, precision = case.name.rsplit("_", 1)
    with tempfile.TemporaryDirectory(dir=path.parent) as work:
        export_float(kind, case, Path(work, "fp32.onnx"))
        if precision == "int8":
            quantize(Path(work, "fp32.onnx"), Path(work, "int8.onnx"))
        Path(work, f"{precision}.onnx").rename(path)  # so that it appears whole or not at all


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help=f"a case named one of: {', '.join(sorted(NAMES))}")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    export(arguments.case, arguments.output)
