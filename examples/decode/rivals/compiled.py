"""The second rival: a model of `transformers`, compiled by `torch.compile` and replayed as a CUDA graph.

Prints the microseconds that a greedy token takes at positions 16 to 271. Compiling takes a minute or two.
"""

import argparse
import statistics
import sys
from pathlib import Path

import torch
from transformers import LlamaForCausalLM, StaticCache

PROMPT, STEPS, RUNS = 16, 256, 5
#: How far a chosen token's logit may lie below the best, when both are computed in bf16. A wrong one is about 8.
TOLERANCE = 1.0


class Decoder:
    """Keeps all its state on the card, so that a step needs nothing from the host."""

    def __init__(self, model: LlamaForCausalLM, prompt: torch.Tensor) -> None:
        self.model, self.prompt = model, prompt
        self.cache = StaticCache(config=model.config, max_cache_len=PROMPT + STEPS)
        self.token, self.position = torch.zeros_like(prompt[:, :1]), torch.zeros_like(prompt[:, :1])
        self.answer = prompt.new_zeros(1, PROMPT + STEPS)

    def restart(self) -> None:
        self.cache.reset()
        self.token.copy_(self.model(self.prompt, past_key_values=self.cache).logits[:, -1:].argmax(-1))
        self.position.fill_(PROMPT)
        self.answer[:, :PROMPT] = self.prompt

    def step(self) -> None:
        self.answer.scatter_(1, self.position, self.token)
        logits = self.model(self.token, position_ids=self.position, past_key_values=self.cache).logits
        self.token.copy_(logits.argmax(-1))
        self.position.add_(1)

    def shortfall(self) -> float:
        """The most by which a token of the answer falls short of the best, in one pass with no cache."""
        logits = self.model(self.answer, use_cache=False).logits[0, PROMPT - 1 : -1].float()
        return float((logits.amax(-1) - logits.gather(1, self.answer[0, PROMPT:, None])[:, 0]).max())


def capture(decoder: Decoder) -> torch.cuda.CUDAGraph:
    step, graph = torch.compile(decoder.step, fullgraph=True), torch.cuda.CUDAGraph()
    decoder.restart()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        step()
    return graph


def microseconds(decoder: Decoder, graph: torch.cuda.CUDAGraph) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    decoder.restart()
    start.record()
    for _ in range(STEPS):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / STEPS


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a model, such as `measure seed` writes")
    model = LlamaForCausalLM.from_pretrained(parser.parse_args().folder, dtype=torch.bfloat16).cuda().eval()
    decoder = Decoder(model, torch.arange(1, PROMPT + 1, device="cuda")[None])
    graph = capture(decoder)
    print(f"{statistics.median(microseconds(decoder, graph) for _ in range(RUNS)):.1f}")
    if not (shortfall := decoder.shortfall()) <= TOLERANCE:
        sys.exit(f"the compiled model chose a token whose logit is {shortfall:.3f} below the best")


if __name__ == "__main__":
    main()
