"""Records what Hugging Face transformers computes, so that the tests need no PyTorch.

The real language models run in f64, since f32's own rounding moves GPT-2's logits by most of the tests' tolerance.

Run it from the repository root, in an environment with torch, transformers and ml_dtypes:

    python tests/python/models/record.py
"""

import json
import tempfile
from pathlib import Path

import checkpoints
import torch
import transformers

HERE = Path(__file__).parent
REAL_MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "Why is the sky blue?",
    "openai-community/gpt2": "The keel of a ship is",
}
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["Où est la quille ?", "", "The keel is laid first, and the ship is built on it, frame by frame. " * 5]


def load(name, dtype=torch.float32):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()


def greedy(model, prompt, count):
    """`count` tokens, with no stop token, and the logits that each was chosen from."""
    model.generation_config.eos_token_id = None
    ids = torch.tensor([prompt])
    result = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        max_new_tokens=count,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return result.sequences[0, len(prompt) :].tolist(), torch.cat(result.logits)


def rounded(logits):
    return logits.double().round(decimals=5).tolist()


def record_tiny(recipe):
    prompt = checkpoints.prompt(recipe.prompt_length)
    rows, columns = [0, len(prompt) // 2, len(prompt) - 1], list(range(0, checkpoints.VOCAB, 33))
    with tempfile.TemporaryDirectory() as folder:
        checkpoints.write(Path(folder), recipe)
        logits = load(folder)(torch.tensor([prompt])).logits[0]
        tokens, steps = greedy(load(folder), prompt, 12)  # Loaded afresh, since dynamic scaling remembers lengths.
    return {
        "rows": rows,
        "columns": columns,
        "logits": rounded(logits[rows][:, columns]),
        "tokens": tokens,
        "last_step_logits": rounded(steps[-1, columns]),
    }


def record_real(name, text):
    model, tokenizer = load(name, torch.float64), transformers.AutoTokenizer.from_pretrained(name)
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": text}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    else:
        prompt = tokenizer(text)["input_ids"]
    tokens, logits = greedy(model, prompt, 64)
    columns = list(range(11, logits.shape[1], 9973))
    return {
        "prompt": text,
        "prompt_tokens": prompt,
        "tokens": tokens,
        "text": tokenizer.decode(tokens, skip_special_tokens=True),
        "columns": columns,
        "logits": rounded(logits[:, columns]),
        "largest_logits": rounded(logits.max(dim=1).values),
        "mean_logits": rounded(logits.double().mean(dim=1)),
    }


def record_encoder():
    """The model card's recipe: the mean over the real tokens of a padded batch, scaled to length 1."""
    batch = transformers.AutoTokenizer.from_pretrained(ENCODER)(SENTENCES, padding=True, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(ENCODER, dtype=torch.float32).eval()(**batch).last_hidden_state
    is_real = batch["attention_mask"][..., None]
    embeddings = torch.nn.functional.normalize((states * is_real).sum(dim=1) / is_real.sum(dim=1))
    return {"sentences": SENTENCES, "embeddings": embeddings.double().round(decimals=6).tolist()}


def save(filename, cases):
    """One case to a line."""
    made_with = f"transformers {transformers.__version__}, torch {torch.__version__}"
    lines = [f"{json.dumps(name)}: {json.dumps(case)}" for name, case in {"made_with": made_with, **cases}.items()]
    (HERE / filename).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with torch.no_grad():
        save("recorded_tiny.json", {name: record_tiny(recipe) for name, recipe in checkpoints.RECIPES.items()})
        save("recorded_real.json", {name: record_real(name, text) for name, text in REAL_MODELS.items()})
        save("../examples/recorded_bert.json", {ENCODER: record_encoder()})
