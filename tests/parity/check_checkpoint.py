#!/usr/bin/env python3
"""Checks a plan for a Qwen3.5 GGUF file against transformers on the same dequantised weights.

Runs a prompt of random tokens and then decode steps, and prints the worst position's error beside the bound.
Exits with 1 if it is past the bound. The model must fit the reference's device in f32.
"""

import argparse
import os
import sys
from pathlib import Path

import gguf
import gguf_files
import numpy as np
import torch
from reference import Transcript, measure, transformers

TESTS = Path(__file__).resolve().parent.parent
sys.path.append(str(TESTS))

from libsinter import open_context  # noqa: E402


def config_of(reader: gguf.GGUFReader) -> transformers.Qwen3_5TextConfig:
    prefix = "qwen35."
    keys = {name[len(prefix) :]: f.contents() for name, f in reader.fields.items() if name.startswith(prefix)}
    if not keys:
        sys.exit("the checkpoint is not a dense Qwen3.5 model")
    shapes = {tensor.name: tensor.shape[::-1].tolist() for tensor in reader.tensors}
    fields = {field: np.max(keys[key]).item() for key, field in gguf_files.COMMON_KEYS.items() if key in keys}
    fields["num_hidden_layers"] -= keys.get("nextn_predict_layers", 0)
    return transformers.Qwen3_5TextConfig(
        **fields,
        vocab_size=shapes["token_embd.weight"][0],
        tie_word_embeddings="output.weight" not in shapes,
        linear_value_head_dim=keys["ssm.inner_size"] // keys["ssm.time_step_rank"],
        layer_types=[
            "linear_attention" if f"blk.{layer}.ssm_a" in shapes else "full_attention"
            for layer in range(fields["num_hidden_layers"])
        ],
        rope_parameters={
            "rope_type": "default",
            "rope_theta": keys["rope.freq_base"],
            "partial_rotary_factor": keys["rope.dimension_count"] / keys["attention.key_length"],
            "mrope_section": keys["rope.dimension_sections"][:3],
        },
    )


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("plans", type=Path, nargs="+", metavar="plan")
    parser.add_argument("--build", type=Path, default=os.environ.get("SINTER_BUILD", TESTS.parent / "build"))
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="for Sinter and transformers"
    )
    parser.add_argument("--precision", choices=["reduced", "f32"], default="reduced", help="as compiled")
    parser.add_argument("--prompt", type=int, default=100, help="its number of tokens")
    parser.add_argument("--steps", type=int, default=32, help="of decoding")
    parser.add_argument("--sequences", type=int, default=1, help="each 3 tokens longer than the last")
    return parser.parse_args(arguments)


def run(plan: Path, vocabulary: int, args: argparse.Namespace) -> Transcript:
    random, slots = np.random.default_rng(0), range(args.sequences)
    length = args.prompt + 3 * args.sequences + args.steps
    with open_context(args.build, plan, args.checkpoint, args.device, args.sequences, length) as context:
        transcript = Transcript(context)
        for slot in slots:
            transcript.prefill({slot: random.integers(0, vocabulary, args.prompt + 3 * slot)})
        transcript.decode(slots, args.steps)
    return transcript


def main(arguments: list[str]) -> int:
    args = parse_arguments(arguments)
    torch.backends.cudnn.allow_tf32 = False
    reader = gguf_files.read(args.checkpoint)
    config = config_of(reader)
    with torch.device(args.device):
        model = transformers.Qwen3_5ForCausalLM(config).eval()
    gguf_files.load_weights(model, reader)
    failures = 0
    for plan in args.plans:
        parity = measure(run(plan, config.vocab_size, args), model, args.precision)
        print(f"{plan}: {parity}: {'ok' if parity.holds else 'FAILED'}", flush=True)
        failures += not parity.holds
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
