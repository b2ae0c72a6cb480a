"""Compares the tokens and the logits of examples/gpt2.cpp with a plain NumPy model.

usage: gpt2.py EXAMPLE [NAME_ON_THE_HUB]

Without a name the weights are random. If the named model cannot be had, the exit status is 77.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from huggingface_hub import hf_hub_download
from inputs import Array
from scipy.special import softmax

PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262]  # "The quick brown fox jumps over the"
COUNT = 8


def random_weights(width: int = 128, layers: int = 2) -> dict[str, Array]:
    shapes = {"wte.weight": (22000, width), "wpe.weight": (32, width)}
    parts = {
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
        "ln_1": (width,),
        "ln_2": (width,),
    }
    named = {f"h.{i}.{name}": shape for i in range(layers) for name, shape in parts.items()}
    for name, shape in (named | {"ln_f": (width,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    rng = np.random.default_rng(1)
    return {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}


def logits_of(w: dict[str, Array], tokens: list[int]) -> Array:
    """After each token, from the whole text at once and with no cache."""

    def norm(x: Array, name: str) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x: Array, name: str) -> Array:
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    count = len(tokens)
    x = w["wte.weight"][tokens].astype(float) + w["wpe.weight"][:count]
    for i in range(sum(name.endswith("ln_1.weight") for name in w)):
        mixed = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
        q, k, v = mixed.reshape(count, 3, -1, 64).transpose(1, 2, 0, 3)
        heads = softmax(np.where(np.tri(count), q @ k.mT / 8, -np.inf), -1) @ v
        x = x + linear(heads.transpose(1, 0, 2).reshape(count, -1), f"h.{i}.attn.c_proj")
        y = linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc")
        y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
        x = x + linear(y, f"h.{i}.mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def main(example: str, name: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.safetensors"
        if not name:
            safetensors.numpy.save_file(random_weights(), file)
        else:
            try:
                file = Path(hf_hub_download(name, file.name))
            except Exception as failure:  # Its kinds differ between the hub's versions.
                print(f"{name} cannot be had: {failure}")
                sys.exit(77)
        command = [example, file.parent, str(COUNT), *map(str, PROMPT)]
        tokens = [int(word) for word in subprocess.check_output(command, cwd=folder).split()]
        stored = safetensors.numpy.load_file(file)
        wanted = logits_of(
            {k.removeprefix("transformer."): x for k, x in stored.items()}, tokens[:-1]
        )
        assert tokens == PROMPT + wanted[-COUNT:].argmax(-1).tolist(), tokens
        error = (
            np.abs(np.load(f"{folder}/logits.npy") - wanted[-1]).max() / np.abs(wanted[-1]).max()
        )
        print(f"tokens: {tokens}\nerror of the logits, relative to the largest: {error:.1e}")
        assert error < 2e-5


if __name__ == "__main__":
    main(*sys.argv[1:])
