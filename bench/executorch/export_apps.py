"""Exports the models of typical apps as cases, from published weights and with unquantized PyTorch's outputs."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torchao.quantization.pt2e import quantize_pt2e

from export_case import write_case


@dataclass(frozen=True)
class App:
    repository: str
    model_class: str
    forward: Callable[..., Any]  # of the model and the inputs
    make_inputs: Callable[[], tuple[Any, ...]]
    most_tokens: int = 0  # if the integer inputs' second axis varies


def sentence_embedding(model: Any, tokens: Any, mask: Any) -> Any:
    hidden = model(input_ids=tokens, attention_mask=mask).last_hidden_state
    return torch.nn.functional.normalize((hidden * mask.unsqueeze(-1)).sum(dim=1))


def last_logits(model: Any, tokens: Any, audio: Any) -> Any:
    hidden = model.model.decoder(tokens, encoder_hidden_states=audio, use_cache=False).last_hidden_state
    return model.proj_out(hidden[:, -1])


def classifier(repository: str) -> App:
    return App(
        repository,
        "AutoModelForImageClassification",
        lambda model, image: model(image).logits,
        lambda: (torch.rand(1, 3, 224, 224),),
    )


APPS = {
    "minilm": App(
        "sentence-transformers/all-MiniLM-L6-v2",
        "AutoModel",
        sentence_embedding,
        lambda: (torch.randint(1000, 20000, (1, 64)), torch.ones(1, 64, dtype=torch.int64)),
        most_tokens=256,
    ),
    "whisper_encoder": App(
        "openai/whisper-tiny",
        "AutoModel",
        lambda model, spectrogram: model.encoder(spectrogram).last_hidden_state,
        lambda: (torch.rand(1, 80, 3000) - 0.5,),
    ),
    "whisper_decoder": App(
        "openai/whisper-tiny",
        "AutoModelForSpeechSeq2Seq",
        last_logits,
        lambda: (torch.randint(1000, 20000, (1, 4)), torch.randn(1, 1500, 384)),
        most_tokens=128,
    ),
    "vit": classifier("google/vit-base-patch16-224"),
    "resnet50": classifier("microsoft/resnet-50"),
}
# int8 quantizes the inputs of layers at run time; static quantizes all activations ahead of it.
NAMES = [f"{app}_{form}" for app in APPS for form in ("fp32", "fp16", "int8", "static")]


def export(folder: Path) -> None:
    """The folder's name is one of NAMES."""
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    name, form = folder.name.rsplit("_", 1)
    app = APPS[name]
    module = torch.nn.Module()
    module.model = model = getattr(transformers, app.model_class).from_pretrained(app.repository)
    module.forward = lambda *inputs: app.forward(model, *inputs)
    inputs = app.make_inputs()
    expected = module.eval()(*inputs)
    if form == "fp16":
        module, expected = module.half(), expected.half()
        inputs = tuple(tensor.half() if tensor.is_floating_point() else tensor for tensor in inputs)

    def capture(source: Any) -> Any:
        shapes = torch.export.ShapesCollection()
        for tensor in inputs:
            if not tensor.is_floating_point():
                shapes[tensor] = {1: torch.export.Dim("tokens", min=2, max=app.most_tokens)}
        return torch.export.export(source, inputs, dynamic_shapes=shapes)

    if form in ("int8", "static"):
        config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=form == "int8")
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
        observed = quantize_pt2e.prepare_pt2e(capture(module).module(), quantizer)
        observed(*inputs)
        module = quantize_pt2e.convert_pt2e(observed)
    unchecked = EdgeCompileConfig(_check_ir_validity=False)
    lowered = to_edge_transform_and_lower(capture(module), partitioner=[XnnpackPartitioner()], compile_config=unchecked)
    write_case(folder, f"{app.repository} in {form}", lowered.to_executorch(), [("forward", inputs)], tolerance=0)
    np.save(folder / "run0_out0.npy", expected.numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"named one of: {', '.join(NAMES)}")
    export(parser.parse_args().folder)
