"""Compares the tokens of prompts with those of `transformers`.

First, those that tests/prompts/cases.json expects. Then, for each model that is named, those of the `decode` program.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

CASES = Path(__file__).parents[1] / "tests" / "prompts"
PROMPTS = [
    "What is the capital of France?",
    "",
    " two  spaces\n\n\tand 12345, 3.14 ",
    "naïve 語 🙂",
    "{{ 1 }} <&> it's",
]


def question(tokenizer: Any, text: str) -> list[int]:
    if tokenizer.chat_template is None:
        return list(tokenizer.encode(text, split_special_tokens=True))
    chat = [{"role": "user", "content": text}]
    options = {"add_generation_prompt": True, "return_dict": False, "sanitize_control_tokens": True}
    return list(tokenizer.apply_chat_template(chat, **options))


def agree(name: str, theirs: object, ours: object) -> bool:
    print(f"ok: {name}" if theirs == ours else f"FAILED: {name}\n  transformers: {theirs}\n  here: {ours}")
    return theirs == ours


def check_case(case: dict[str, Any]) -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(CASES / "tokenizer.json", folder)
        for file, content in {"config.json": {"model_type": "llama"}, **case["files"]}.items():
            (folder / file).write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer.encode(case["plain"]) if "plain" in case else question(tokenizer, case["question"])
    return agree(case["name"], " ".join(tokenizer.convert_ids_to_tokens(ids)), case["tokens"])


def check_model(decode: Path, model: str) -> list[bool]:
    def ours(*arguments: str) -> object:
        command = [str(decode.absolute()), "--model", model, "--show-prompt", *arguments]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    tokenizer = AutoTokenizer.from_pretrained(model)
    results = []
    for text in [*PROMPTS, f"a{tokenizer.eos_token}b"]:
        results.append(agree(f"{model}: {text!r}", question(tokenizer, text), ours("--", text)))
        results.append(agree(f"{model}, plain: {text!r}", tokenizer.encode(text), ours("--plain", "--", text)))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decode", type=Path, help="the `decode` program")
    parser.add_argument("models", nargs="*", help="folders, or names on the hub")
    options = parser.parse_args()
    results = [check_case(case) for case in json.loads((CASES / "cases.json").read_bytes())]
    results += [passed for model in options.models for passed in check_model(options.decode, model)]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
