"""toy.lua's checkpoint, and its maths and sampling in NumPy."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from vocabularies import write_folder

SCRIPT = Path(__file__).with_name("toy.lua")


class Toy:
    def __init__(self, folder, vocabulary, context=100, tokenizer=None):
        random = np.random.default_rng(0)
        rows = {"by_token": vocabulary, "by_position": context, "unembedding": vocabulary}
        self.weights = {
            name: random.normal(size=(count, 32)).astype(np.float32) for name, count in rows.items()
        }
        self.folder, self.plan = folder, folder / "toy.plan"
        if tokenizer:
            write_folder(folder, tokenizer)

    def always_gives(self, logits):
        self.weights["by_token"][:] = 0
        self.weights["by_position"][:] = np.eye(32)[0]
        self.weights["unembedding"][:, 0] = logits
        return self

    def compile(self, sinter, *settings, stop_tokens=()):
        save_file(self.weights, self.folder / "model.safetensors")
        (self.folder / "config.json").write_text(json.dumps({"eos_token_id": stop_tokens}))
        options = [f"--set={setting}" for setting in ("tokens=16", "sequences=1", *settings)]
        sinter("compile", SCRIPT, "--weights", self.folder, *options, "-o", self.plan)
        return self

    def logits(self, tokens):
        hidden = self.weights["by_token"][tokens] + self.weights["by_position"][: len(tokens)]
        return hidden.astype(np.float64) @ self.weights["unembedding"].T

    def greedy(self, prompt, count, repetition_penalty=1):
        tokens = list(prompt)
        for _ in range(count):
            tokens.append(int(penalised(self.logits(tokens)[-1], tokens, repetition_penalty).argmax()))
        return tokens[len(prompt) :]


def penalised(logits, seen, penalty):
    scores, seen = logits.copy(), list(seen)
    scores[seen] = np.where(logits[seen] < 0, logits[seen] * penalty, logits[seen] / penalty)
    return scores


def probabilities(logits, seen, temperature, top_k=0, top_p=1, min_p=0, repetition_penalty=1):
    """Each filter renormalises, as transformers' logits processors do."""
    scores = penalised(logits, seen, repetition_penalty) / temperature
    order = np.argsort(-scores)
    shares = np.exp(scores[order] - scores.max())
    shares[top_k or len(shares) :] = 0
    shares[np.cumsum(shares) - shares >= top_p * shares.sum()] = 0
    shares[shares < min_p * shares[0]] = 0
    return (shares / shares.sum())[np.argsort(order)]


def chatml(*turns):
    body = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns)
    return f"<|begin|>{body}<|im_start|>assistant\n"
