"""From a recipe to its running network."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.embedding.backbones import unfit_weights, weights_file
from fewlabel.embedding.cache import Cache
from fewlabel.embedding.devices import weight_bits
from fewlabel.embedding.libraries import import_openvino, import_torch
from fewlabel.embedding.options import DEFAULT_BACKBONE, Device, EmbeddingOptions
from fewlabel.embedding.runtimes import Runtime, for_module, on_openvino
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Recipe
from fewlabel.progress import Progress

if TYPE_CHECKING:
    from fewlabel.embedding.dinov2 import Weights
    from fewlabel.embedding.network import Network

_GRAPH_VERSION = 2  # it rises with any change to `dinov2` or `quantising`


def start_network(
    recipe: Recipe,
    options: EmbeddingOptions,
    device: Device,
    cache: Cache,
    progress: Progress,
    n_cores: int,
    together: bool = False,
) -> Runtime:
    identity = f"{replace(recipe, rendering=Rendering(), rounded=False).to_json()} {_GRAPH_VERSION}"
    how = cache.folder / "networks", recipe.rounded, n_cores, together
    if device != Device.CPU or recipe.backbone != DEFAULT_BACKBONE:
        return for_module(
            identity, lambda: in_torch(recipe, options, cache, progress), recipe.size, device, *how
        )
    bits = weight_bits() if recipe.rounded else None

    def convert() -> Any:
        from fewlabel.embedding import dinov2, quantising

        weights = own_weights(recipe, options, cache, progress)
        product: dinov2.Product = dinov2.plain_product
        if bits:
            weights, product = quantising.quantised(weights, bits)
        graph = dinov2.network(weights, recipe.shape, product, with_patches=bool(recipe.grid))
        return import_openvino().Core().read_model(graph.model().SerializeToString())

    return on_openvino(f"{identity} {bits}", convert, *how)


def in_torch(
    recipe: Recipe, options: EmbeddingOptions, cache: Cache, progress: Progress
) -> "Network":
    import_torch(f"The backbone {recipe.backbone}")
    from fewlabel.embedding.network import load_network

    return load_network(recipe, options, cache, progress)


def own_weights(
    recipe: Recipe, options: EmbeddingOptions, cache: Cache, progress: Progress
) -> "Weights":
    """The default backbone's. A file in another layout than the published one takes timm."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from fewlabel.embedding.dinov2 import Weights

    path = weights_file(recipe, Path(options.weights) if options.weights else None, cache, progress)
    tuned = {name.removeprefix("backbone."): values for name, values in recipe.tuned.items()}
    try:
        return Weights.of(load_file(path) | tuned)
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        if path.suffix not in (".pth", ".pt", ".bin") and not isinstance(
            error, KeyError | TypeError
        ):
            raise unfit_weights(path, recipe, error) from None
    state = in_torch(recipe, options, cache, progress).backbone.state_dict()
    return Weights.of({name: tensor.float().numpy() for name, tensor in state.items()})
