"""The word model, which puts images and phrases in one space. Both kinds of vector are cached."""

import functools
import hashlib
import string
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, unit_rows
from fewlabel.embedding import siglip
from fewlabel.embedding.backbones import POOLED, from_hub
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.embedder import Embedded, Embedder, Find
from fewlabel.embedding.libraries import import_openvino
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE, Runtime, for_module, on_openvino
from fewlabel.errors import missing_extra
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Recipe
from fewlabel.onnx_graph import Graph
from fewlabel.progress import Progress
from fewlabel.threads import usable_cores

WORD_MODEL = "google/siglip-base-patch16-224"
_WEIGHTS, _VOCABULARY = "model.safetensors", "spiece.model"
_WITHOUT_NETWORK = (
    f"On a machine with a network, run `hf download {WORD_MODEL}`, and copy its folder "
    "~/.cache/huggingface here."
)
_GRAPH_VERSION = 1  # it rises with any change to `siglip`
# The model was trained on lower case with no punctuation. "wild_boar" is two words.
_AS_TRAINED = str.maketrans("_-/", "   ", "".join(set(string.punctuation) - set("_-/")))


def has_word_model() -> bool:
    return find_spec("sentencepiece") is not None


def require_word_model() -> None:
    if not has_word_model():
        raise missing_extra("Working from words", "words")


def image_vectors(
    find: Find, names: Sequence[str], options: EmbeddingOptions, progress: Progress
) -> FloatArray:
    """A unit row for each name, or zeros where the image cannot be read."""

    def collect(cache: Cache) -> FloatArray:
        digest, rendering = (
            _weights(cache, progress)[1],
            Rendering(options.value_range, options.bands),
        )
        recipe = Recipe(WORD_MODEL, digest, POOLED, siglip.SIZE, rendering, not options.exact)
        vectors = np.zeros((len(names), siglip.WIDTH), np.float32)
        with closing(
            _WordEmbedder(cache, options, progress, recipe).outcomes(find, names)
        ) as found:
            for row, outcome in found:
                if isinstance(outcome, Embedded):
                    vectors[row] = outcome.vector
        return vectors

    return with_cache(collect, progress)


def phrase_vectors(phrases: Sequence[str], progress: Progress) -> FloatArray:
    """A unit row for each phrase. The text tower runs on the CPU, since phrases are few."""

    def collect(cache: Cache) -> FloatArray:
        path, digest = _weights(cache, progress)
        keys = [hashlib.sha256(f"phrase {digest} {p}".encode()).digest() for p in phrases]
        vectors = []
        for start in range(0, len(phrases), BATCH_SIZE):
            batch = dict(zip(keys[start : start + BATCH_SIZE], phrases[start:], strict=False))
            known = cache.vectors(list(batch), "<f2")
            if new := [key for key in batch if key not in known]:
                progress.advance("Reading the words", start, len(phrases))
                read = _reader(path, digest, cache.folder, _file(_VOCABULARY, progress))
                cache.add(fresh := dict(zip(new, read([batch[key] for key in new]), strict=True)))
                known |= fresh
            vectors += [known[key] for key in keys[start : start + BATCH_SIZE]]
        cache.commit()
        return np.array(vectors, np.float32)

    return with_cache(collect, progress)


class _WordEmbedder(Embedder):
    stage = "Matching images to the words"

    def network_on(self, device: Device) -> Runtime:
        path, digest = _weights(self._cache, self._progress)
        identity, weights = (
            f"images {digest} {_GRAPH_VERSION}",
            siglip.tower_weights(path, "vision"),
        )
        how = self._cache.folder / "networks", self.recipe.rounded, self._n_cores
        if device == Device.CPU:
            return on_openvino(identity, lambda: _converted(siglip.image_graph(weights)), *how)
        return for_module(identity, lambda: siglip.image_module(weights), siglip.SIZE, device, *how)


@functools.lru_cache(maxsize=1)
def _reader(
    path: Path, digest: str, folder: Path, vocabulary: Path
) -> Callable[[list[str]], FloatArray]:
    from sentencepiece import SentencePieceProcessor

    # From bytes, since the library cannot open every path on Windows.
    pieces = SentencePieceProcessor(model_proto=vocabulary.read_bytes())
    weights = siglip.tower_weights(path, "text")
    table = weights("embeddings.token_embedding.weight")
    network = on_openvino(
        f"phrases {digest} {_GRAPH_VERSION}",
        lambda: _converted(siglip.text_graph(weights)),
        folder / "networks",
        rounded=True,
        n_cores=usable_cores(),
        together=True,
    )

    def read(phrases: list[str]) -> FloatArray:
        tokens = np.full((len(phrases), siglip.N_TOKENS), pieces.eos_id())
        for row, phrase in zip(tokens, phrases, strict=True):
            own = pieces.encode(phrase.lower().translate(_AS_TRAINED))[: siglip.N_TOKENS - 1]
            row[: len(own)] = own
        rows: Any = table[tokens]
        return unit_rows(network(rows)[0]).astype("<f2")

    return read


def _converted(graph: Graph) -> Any:
    return import_openvino().Core().read_model(graph.model().SerializeToString())


def _weights(cache: Cache, progress: Progress) -> tuple[Path, str]:
    """The file, and its SHA-256."""
    require_word_model()
    path = _file(_WEIGHTS, progress)
    digest = cache.digest(path)
    cache.commit()
    return path, digest


def _file(name: str, progress: Progress) -> Path:
    return from_hub(WORD_MODEL, name, progress, _WITHOUT_NETWORK)
