"""--tokenizer, on imported models."""

import json

import pytest

from folders import CHECKPOINTS, edit_json, train_tokenizer

PROMPT = "It's the user"


def generate(tare, model, *options):
    return tare.json("generate", model, "--prompt", PROMPT, "--max-tokens", "6", *options)


@pytest.fixture
def bare(tare):
    tare("import", CHECKPOINTS / "qwen2", "-o", "bare.tare")
    return "bare.tare"


def test_a_folder_or_its_file_gives_what_import_does(tare, folder, bare):
    edit_json(folder / "tokenizer_config.json", chat_template="<|im_start|>{{ messages[0].content }}<|im_end|>")
    third = generate(tare, bare, "--chat", "--tokenizer", folder)["tokens"][2]
    edit_json(folder / "generation_config.json", eos_token_id=third)
    tare("import", folder, "-o", "whole.tare")
    expected = generate(tare, "whole.tare", "--chat")
    assert expected["ending"] == "stop token"
    (folder / "other name.json").symlink_to("tokenizer.json")
    for path in (folder, folder / "tokenizer.json", folder / "other name.json"):
        found = generate(tare, bare, "--chat", "--tokenizer", path)
        assert [found[key] for key in ("prompt_tokens", "tokens", "ending")] == [
            expected[key] for key in ("prompt_tokens", "tokens", "ending")
        ]


def test_it_overrides_the_models_own_but_not_its_context_limit(tare, folder):
    tare("import", folder, "-o", "whole.tare")
    other = train_tokenizer("llama3", ["Quite other words"])
    other.save(str(tare.folder / "tokenizer.json"))
    found = generate(tare, "whole.tare", "--tokenizer", "tokenizer.json")["prompt_tokens"]
    assert found == other.encode(PROMPT).ids != generate(tare, "whole.tare")["prompt_tokens"]
    assert "limit of 512" in tare("bench", "whole.tare", "--tokenizer", ".", "--prefill", "513", status=1).stderr


def test_mistakes_are_named(tare, folder, bare, cases):
    def refusal(*options, model=bare):
        return tare("generate", model, "--prompt", "a", *options, status=1).stderr

    assert "--tokenizer" in refusal()
    assert "--tokenizer" in refusal(model=cases / "gated_qb4/model.pte")
    assert "takes (fp32 [40, 64])" in refusal("--tokenizer", folder, model=cases / "gated_qb4/model.pte")
    assert "nowhere is missing" in refusal("--tokenizer", "nowhere")
    assert "tokenizer.json is missing" in refusal("--tokenizer", ".")
    assert "path is empty" in refusal("--tokenizer", "")
    assert "config.json" in refusal("--tokenizer", folder / "config.json")
    (tare.folder / "cut.json").write_text('{"model": ')
    assert "cut.json: its JSON is damaged" in refusal("--tokenizer", "cut.json")
    (tare.folder / "tokenizer.model").write_text("pieces")
    assert "SentencePiece" in refusal("--tokenizer", ".")


def test_data_files_are_loaded(tare, folder, cases):
    command = ["generate", cases / "data_file/model.pte", "--method", "decode", "--prompt", "a", "--tokenizer", folder]
    loaded = "does not have a language model's inputs"
    assert loaded not in tare(*command, status=1).stderr
    assert loaded in tare(*command, "--data", cases / "data_file/weights.ptd", status=1).stderr


def test_a_profile_covers_each_batch_of_a_prompt_and_each_token(tare, folder, bare):
    command = ["bench", bare, "--tokenizer", folder, "--profile"]
    report = tare.json(*command, "--prefill", "300", "--decode", "4", "--runs", "2")
    prefill, decode = report["profiles"]["prefill"], report["profiles"]["decode"]
    assert [(part["repeats"], part["runs_per_repeat"]) for part in (prefill, decode)] == [(2, 2), (8, 1)]
    assert [part["nodes"][0]["outputs"][0]["shape"][0] for part in (prefill, decode)] == [300 - 256, 1]
    events = json.loads((tare.folder / "bare.trace.json").read_text())["traceEvents"]
    tracks = [event["tid"] for event in events if event["ph"] == "X"]
    assert tracks == [1] * 2 * len(prefill["nodes"]) + [2] * len(decode["nodes"])
    assert "nothing to profile" in tare(*command, "--prefill", "0", status=1).stderr
