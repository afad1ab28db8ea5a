"""Compares the decoder with `transformers` on each model: the logits after a prompt, and then the greedy tokens.

The truth is `transformers` in f32 on the same bf16 weights. The error allowed is that of `transformers` itself in bf16.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", type=Path, help="the `measure` program")
    parser.add_argument("folders", type=Path, nargs="+", help="the models")
    parser.add_argument("--on", choices=["gpu", "simulator", "cpu"], default="gpu", help="where the decoder runs")
    parser.add_argument("--text", help="a prompt, for a model with a tokenizer")
    parser.add_argument("--lengths", type=int, nargs="+", default=[1, 40, 2000], help="or else, random prompts")
    parser.add_argument("--tokens", type=int, default=32, help="the greedy tokens after each prompt")
    return parser.parse_args()


def decode(options: argparse.Namespace, folder: Path, prompt: list[int]) -> tuple[list[int], torch.Tensor]:
    command = [options.measure.absolute(), "answer", folder, f"--on={options.on}", f"--tokens={options.tokens}"]
    result = json.loads(subprocess.run([*command, *map(str, prompt)], stdout=subprocess.PIPE, check=True).stdout)
    # JSON has null for a number that is not finite.
    return result["tokens"], torch.tensor([torch.nan if logit is None else logit for logit in result["logits"]])


def agrees(options: argparse.Namespace, folder: Path, models: list[torch.nn.Module], prompt: list[int]) -> bool:
    tokens, logits = decode(options, folder, prompt)
    read = torch.tensor([prompt + tokens[:-1]], device=next(models[0].parameters()).device)
    exact, rounded = (model(read, logits_to_keep=len(tokens)).logits[0].float().cpu() for model in models)
    error, allowed = float((logits - exact[0]).abs().max()), float((rounded[0] - exact[0]).abs().max())
    # Each token is judged by those before it, so one close choice does not spoil the rest.
    shortfalls = exact.amax(-1) - exact.gather(1, torch.tensor(tokens)[:, None])[:, 0]
    passed = len(tokens) == options.tokens and error <= allowed and float(shortfalls.max()) <= allowed
    print(
        f"{'ok' if passed else 'FAILED'}: {folder.name}, prompt of {len(prompt)}: logits within {error:.4f}",
        f"(bf16: {allowed:.4f}); {int((shortfalls == 0).sum())} of {len(tokens)} tokens are the best,",
        f"and the worst is {float(shortfalls.max()):.4f} short",
        flush=True,
    )
    if options.text:
        print(f"    {AutoTokenizer.from_pretrained(folder).decode(tokens)!r}")
    return passed


@torch.no_grad()
def compare(options: argparse.Namespace, folder: Path) -> list[bool]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    models = [
        AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device).eval()
        for dtype in (torch.float32, torch.bfloat16)
    ]
    if options.text:
        prompts = [AutoTokenizer.from_pretrained(folder).encode(options.text)]
    else:
        torch.manual_seed(0)
        prompts = [torch.randint(models[0].config.vocab_size, (length,)).tolist() for length in options.lengths]
    return [agrees(options, folder, models, prompt) for prompt in prompts]


def main() -> None:
    options = arguments()
    logging.disable_progress_bar()
    results = [passed for folder in options.folders for passed in compare(options, folder)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
