"""The rows of language_model.cpp in PyTorch, on the same weights."""

import itertools

import torch
from everyday_peer import Library, Workload
from torch import Tensor
from torch.nn import functional

LAYERS, WIDTH, VOCABULARY, TOKENS, HEAD = 12, 768, 50257, 1024, 64


class Model:
    def __init__(self, library: Library) -> None:
        seeds = itertools.count()

        def drawn(*shape: int) -> Tensor:
            return torch.as_tensor(0.04 * library.data(next(seeds), *shape))

        def norm() -> tuple[Tensor, Tensor]:
            return 1 + drawn(WIDTH), drawn(WIDTH)

        def linear(inputs: int, outputs: int) -> tuple[Tensor, Tensor]:
            return drawn(inputs * WIDTH, outputs * WIDTH).T, drawn(outputs * WIDTH)

        self.of_token, self.of_position = drawn(VOCABULARY, WIDTH), drawn(TOKENS, WIDTH)
        self.last_norm = norm()
        self.blocks = [
            (norm(), linear(1, 3), linear(1, 1), norm(), linear(1, 4), linear(4, 1))
            for _ in range(LAYERS)
        ]
        shape = 1, WIDTH // HEAD, TOKENS, HEAD
        self.caches = [[self.of_token.new_zeros(shape) for _ in "kv"] for _ in range(LAYERS)]

    def read(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.of_token[tokens] + self.of_position[positions]
        is_whole = len(tokens) == TOKENS
        visible = torch.arange(TOKENS, device=x.device) <= positions[:, None]
        for block, (keys, values) in zip(self.blocks, self.caches, strict=True):
            first_norm, split, join, second_norm, widen, narrow = block
            mixed = functional.linear(functional.layer_norm(x, (WIDTH,), *first_norm), *split)
            q, k, v = mixed.view(1, len(x), 3, -1, HEAD).permute(2, 0, 3, 1, 4)
            keys[:, :, positions], values[:, :, positions] = k, v
            heads = functional.scaled_dot_product_attention(
                q, keys, values, None if is_whole else visible, is_causal=is_whole
            )
            x = x + functional.linear(heads.transpose(1, 2).reshape(x.shape), *join)
            wide = functional.linear(functional.layer_norm(x, (WIDTH,), *second_norm), *widen)
            x = x + functional.linear(functional.gelu(wide, approximate="tanh"), *narrow)
        return self.of_token @ functional.layer_norm(x[-1], (WIDTH,), *self.last_norm)


def workload(library: Library, row: str) -> Workload:
    model = Model(library)
    text, places = library.indices(TOKENS, VOCABULARY), library.counting(TOKENS)
    model.read(text, places)
    first = 0 if row == "gpt2/prompt" else TOKENS - 1
    return model.read, [text[first:].clone(), places[first:].clone()]
