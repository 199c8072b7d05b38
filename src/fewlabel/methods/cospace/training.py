"""Fine-tuning a network's tail on a pool of images."""

import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.embedding.backbones import CLASS_AND_PATCHES, UNTRAINED
from fewlabel.embedding.network import Network
from fewlabel.embedding.options import Device
from fewlabel.embedding.runtimes import BATCH_SIZE, for_module
from fewlabel.files.images import AnyImage, read_resized
from fewlabel.files.vectors import Recipe
from fewlabel.methods.cospace.splitting import split_network
from fewlabel.methods.cospace.swwae import RECONSTRUCTION_WEIGHT, WhatWhere
from fewlabel.progress import Progress
from fewlabel.threads import threaded_map, usable_cores

_RATE, _RATE_FROM_SCRATCH, _RATE_OF_NEW_LAYERS = 5e-5, 2e-3, 2e-3
_PATCHES_KEPT = 0.3

Weights = dict[str, NDArray[Any]]


class Tuner:
    """Runs the frozen trunk once, keeps its output on disk, and trains the tail on that."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        share: float,
        autoencoder: bool,
        device: Device,
        progress: Progress,
    ) -> None:
        self._recipe, self._device, self._progress = recipe, device, progress
        self._from_scratch = recipe.weights == UNTRAINED
        self._share = 1 if self._from_scratch or autoencoder else share
        self._trunk, self._tail, self._trained = split_network(network, recipe.size, self._share)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._what_where = WhatWhere(network).to(device) if autoencoder else None
        self._network = network

    def read(self, paths: Sequence[AnyImage], folder: Path) -> None:
        """Keep the tail's input for each of `paths`, in a nameless file in `folder`."""
        trunk, recipe, run = self._trunk, self._recipe, None
        if trunk is not None:
            named = replace(recipe, layer=f"before the last {self._share:.4f}")
            run = for_module(
                f"{named.to_json()} singly",
                lambda: trunk,
                recipe.size,
                self._device,
                folder / "networks",
                rounded=True,
                n_cores=usable_cores(),
            )

        def work(start: int) -> NDArray[Any]:
            batch = paths[start : start + BATCH_SIZE]
            pixels = np.stack(
                [read_resized(path, recipe.rendering, (recipe.size, recipe.size)) for path in batch]
            )
            return run(pixels)[0].clip(-65000, 65000).astype(np.float16) if run else pixels

        with (
            tempfile.TemporaryFile(dir=folder) as file,
            closing(threaded_map(work, range(0, len(paths), BATCH_SIZE))) as batches,
        ):
            for number, batch in enumerate(batches):
                file.write(batch.tobytes())
                self._progress.advance("Reading", number * BATCH_SIZE + len(batch), len(paths))
            file.flush()
            self._inputs = np.memmap(file, batch.dtype, "r", shape=(len(paths), *batch.shape[1:]))
        self._network.to(self._device)

    def features(self, stage: str) -> FloatArray:
        """Unit vectors of all rows, from the network as it now is."""
        parts, n_rows = [], len(self._inputs)
        step = BATCH_SIZE // 4 if self._device == Device.CPU else 8 * BATCH_SIZE
        with torch.no_grad(), self._half_precision():
            for start in range(0, n_rows, step):
                self._progress.advance(stage, start, n_rows)
                parts.append(
                    self._tail(self._batch(slice(start, start + step))).float().cpu().numpy()
                )
        return unit_rows(np.concatenate(parts))

    def train(
        self,
        codes: IntArray,
        chances: FloatArray,
        head: FloatArray,
        n_steps: int,
        seed: int,
        stage: str,
    ) -> None:
        """Train on rows drawn by `chances`. `head` is the linear layer to start from."""
        rng = np.random.default_rng(seed)
        layer = nn.Parameter(torch.tensor(head, device=self._device))
        new = [layer, *(self._what_where.decoder.parameters() if self._what_where else ())]
        rates = [_RATE_FROM_SCRATCH if self._from_scratch else _RATE, _RATE_OF_NEW_LAYERS]
        if self._share > 0.5 and not self._from_scratch:
            rates[0] /= 5  # early layers lose what they know at a rate that suits late ones
        optimiser = torch.optim.AdamW(self._trained.values())
        optimiser.add_param_group({"params": new})
        # Batch statistics suit a network that starts from nothing, and would upset a trained one.
        self._network.train(self._from_scratch)
        for step in range(n_steps):
            self._progress.advance(stage, step, n_steps)
            pace = min((step + 1) / (0.1 * n_steps), 1 - step / n_steps)
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * pace
            rows = rng.choice(len(codes), BATCH_SIZE, p=chances)
            with self._half_precision():
                vectors = self._tail(self._varied(self._batch(rows), rng))
                rebuilding = self._reconstruction_loss(rng)
            scores = functional.normalize(vectors.float()) @ layer[:-1] + layer[-1]
            targets = torch.tensor(codes[rows], device=self._device)
            loss = functional.cross_entropy(scores, targets, label_smoothing=0.1) + rebuilding
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        self._network.eval()

    def weights(self, decoder: bool = False) -> Weights:
        """Copies of all that training changes. The decoder is needed only to go on training."""
        return {name: t.detach().cpu().numpy().copy() for name, t in self._state(decoder).items()}

    def restore(self, weights: Weights) -> None:
        state = self._state(decoder=True)
        with torch.no_grad():
            for name, values in weights.items():
                state[name].copy_(torch.tensor(values))

    def _state(self, decoder: bool) -> dict[str, Tensor]:
        state = self._network.state_dict() if self._from_scratch else dict(self._trained)
        if decoder and self._what_where:
            state |= self._what_where.decoder.state_dict(prefix="decoder.")
        return state

    def _reconstruction_loss(self, rng: np.random.Generator) -> Tensor | float:
        """On rows of the whole pool, labelled or not."""
        if self._what_where is None:
            return 0.0
        pixels = self._batch(rng.choice(len(self._inputs), BATCH_SIZE))
        return RECONSTRUCTION_WEIGHT * self._what_where(pixels)

    def _batch(self, rows: IntArray | slice) -> Tensor:
        inputs = torch.tensor(self._inputs[rows], device=self._device)
        return inputs.float() if inputs.is_floating_point() else inputs

    def _varied(self, inputs: Tensor, rng: np.random.Generator) -> Tensor:
        """Shifted pictures, or some of the patches, which is also three times as quick.

        Nothing is mirrored, since that changes the class of a digit, or of a left-hand part.
        """
        if self._trunk is None:
            reach = self._recipe.size // 16
            return inputs.roll(rng.integers(-reach, reach + 1, 2).tolist(), (1, 2))
        if self._recipe.layer != CLASS_AND_PATCHES or inputs.ndim != 3:
            return inputs
        n_special = self._network.backbone.num_prefix_tokens
        patches = rng.permutation(np.arange(n_special, inputs.shape[1]))
        return inputs[
            :, [*range(n_special), *patches[: int(_PATCHES_KEPT * len(patches))].tolist()]
        ]

    def _half_precision(self) -> AbstractContextManager[Any]:
        if self._device == Device.CPU:
            native = torch.cpu._is_avx512_bf16_supported()
        else:
            native = self._device == Device.CUDA and torch.cuda.is_bf16_supported(False)
        return torch.autocast(self._device, torch.bfloat16, enabled=native)
