"""Compares an imported model's tokens and logits with those of transformers, on the same Hugging Face folder."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

PROMPT = "Write 3 lines on why the sky is blue, then say “merci” in 日本語. It's for my daughter's class, due 12/05!"
# Of the predicted distribution, in nats. Rounding weights and activations to 8 bits costs a few thousandths.
MOST_DIVERGENCE = 0.01


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tare", type=Path, help="the tare command")
    parser.add_argument("folder", type=Path, help="a model with a chat template")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as work:

        def tare(*words: str | Path) -> str:
            return subprocess.check_output([arguments.tare.resolve(), *words], cwd=work, text=True)

        tare("import", arguments.folder.resolve(), "-o", "m.tare", "--weights", "qb8")
        reply = json.loads(tare("generate", "m.tare", "--chat", "--prompt", PROMPT, "--no-cache", "--json"))
        tokens = (reply["prompt_tokens"] + reply["tokens"])[:256]
        np.save(Path(work, "tokens.npy"), np.array(tokens, np.int32))
        np.save(Path(work, "rows.npy"), np.arange(len(tokens), dtype=np.int32))
        tare("run", "m.tare", "--no-cache", "--input", "tokens.npy", "rows.npy", "rows.npy", "--output-dir", ".")
        ours = torch.from_numpy(np.load(Path(work, "out0.npy"))).log_softmax(1)

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.folder)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": PROMPT}], add_generation_prompt=True)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.folder, dtype=torch.float32)
    theirs = model(torch.tensor([tokens])).logits[0].detach().log_softmax(1)
    same_prompt = chat["input_ids"] == reply["prompt_tokens"]
    divergence = (theirs.exp() * (theirs - ours)).sum(1).mean()
    agreement = (theirs.argmax(1) == ours.argmax(1)).float().mean()
    print(f"The prompt's tokens {'match' if same_prompt else 'differ'}.")
    print(f"Over {len(tokens)} tokens: mean KL divergence {divergence:.4f}; same likeliest token {agreement:.1%}")
    return 0 if same_prompt and divergence < MOST_DIVERGENCE else 1


if __name__ == "__main__":
    sys.exit(main())
