"""From a backbone's name to its recipe and its weights file.

What timm and the hub say is remembered in the cache, so that a later run imports neither.
"""

import difflib
import errno
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fewlabel.embedding.cache import Cache
from fewlabel.embedding.libraries import import_hub, import_timm, import_torch
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions, is_default_backbone
from fewlabel.errors import FewLabelError
from fewlabel.files.images import Rendering
from fewlabel.files.vectors import Recipe
from fewlabel.progress import Progress

CLASS_AND_PATCHES, FC6, POOLED = "class+patches", "fc6", "pooled"
ALEXNET, SMALL_VGG = "alexnet", "small_vgg"
UNTRAINED = "untrained"
_WEIGHTS_FILE = "model.safetensors"
_ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"


class _Backbone(NamedTuple):
    name: str
    layer: str
    size: int
    repository: str | None


def recipe_for(
    options: EmbeddingOptions, cache: Cache, progress: Progress, to_train: bool = False
) -> Recipe:
    rendering = Rendering(options.value_range, options.bands)
    if options.backbone == SMALL_VGG:
        if not to_train:
            raise FewLabelError(
                f"{SMALL_VGG} has no trained weights. It is for DeepCoSpace in Python."
            )
        return Recipe(SMALL_VGG, UNTRAINED, POOLED, 64, rendering)
    backbone = _describe(options.backbone, cache)
    if options.weights is not None:
        digest = _register(Path(options.weights), cache)
    else:
        fact = f"published weights of {backbone.name}"
        digest = cache.recall(fact) or _register(
            _published_weights(backbone, cache, progress), cache
        )
        cache.remember(fact, digest)
    rounded = not (options.exact or to_train)
    return Recipe(
        backbone.name, digest, backbone.layer, backbone.size, rendering, rounded, grid=options.grid
    )


def weights_file(recipe: Recipe, given: Path | None, cache: Cache, progress: Progress) -> Path:
    """A file with exactly the weights of `recipe`: the given, the last seen or the published."""
    seen = cache.recall(f"path of {recipe.weights}")
    if not given and seen and Path(seen).is_file() and cache.digest(Path(seen)) == recipe.weights:
        return Path(seen)
    path = given or _published_weights(_describe(recipe.backbone, cache), cache, progress)
    if _register(path, cache) != recipe.weights:
        raise FewLabelError(
            f"The model was made with other weights than {path} (SHA-256 {recipe.weights[:12]}...)."
            " Give that file with --weights."
        )
    return path


def unfit_weights(path: Path, recipe: Recipe, error: Exception) -> FewLabelError:
    return FewLabelError(
        f"{path} does not hold weights for {recipe.backbone} ({type(error).__name__}). "
        "Check the file and --backbone."
    )


def _register(path: Path, cache: Cache) -> str:
    if not path.is_file():
        raise FewLabelError(f"The weights file {path} does not exist. Check --weights.")
    digest = cache.digest(path)
    cache.remember(f"path of {digest}", str(path.absolute()))
    return digest


def _describe(name: str, cache: Cache) -> _Backbone:
    if name == ALEXNET:
        return _Backbone(ALEXNET, FC6, 224, None)
    if is_default_backbone(name):
        return _Backbone(DEFAULT_BACKBONE, CLASS_AND_PATCHES, 224, f"timm/{DEFAULT_BACKBONE}")
    if known := cache.recall(f"backbone {name}"):
        return _Backbone(*json.loads(known))
    timm = import_timm(f"The backbone {name}")
    name_in_timm = name.removeprefix("timm/")
    try:
        config = timm.get_pretrained_cfg(name_in_timm, allow_unregistered=False)
    except RuntimeError:
        close = difflib.get_close_matches(name, timm.list_models(pretrained=True))
        cure = f"Did you mean {' or '.join(close)}?" if close else "timm.list_models() lists them."
        raise FewLabelError(f'timm has no backbone named "{name}". {cure}') from None
    layer, size = POOLED, config.input_size[-1]
    if config.architecture.startswith("vgg"):
        layer = FC6
    elif config.architecture.startswith("vit_") and "dino" in name + (config.tag or ""):
        # DINOv2 is configured for 518 pixels, which takes seven times the arithmetic.
        layer, size = CLASS_AND_PATCHES, 224
    full_name = ".".join(filter(None, [config.architecture, config.tag]))
    backbone = _Backbone(full_name, layer, size, config.hf_hub_id)
    for alias in {name, full_name}:
        cache.remember(f"backbone {alias}", json.dumps(backbone))
    return backbone


def _published_weights(backbone: _Backbone, cache: Cache, progress: Progress) -> Path:
    if backbone.name == ALEXNET:
        if not (path := cache.folder / "alexnet.pth").exists():
            torch_hub = import_torch(f"The backbone {ALEXNET}").hub
            with _downloading(_ALEXNET_URL, progress):
                torch_hub.download_url_to_file(_ALEXNET_URL, str(path), "7be5be79", progress=False)
        return path
    if backbone.repository is None:
        raise FewLabelError(f"{backbone.name} has no weights on the hub. Give --weights FILE.")
    return from_hub(backbone.repository, _WEIGHTS_FILE, progress)


def from_hub(repository: str, file_name: str, progress: Progress, cure: str = "") -> Path:
    """`cure` says what to do if the download fails, where --weights would not help."""
    hub = import_hub()
    if isinstance(cached := hub.try_to_load_from_cache(repository, file_name), str):
        return Path(cached)
    url = hub.hf_hub_url(repository, file_name)
    with _downloading(url, progress, cure):
        # Without a network this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hub.hf_hub_download(repository, file_name))


@contextmanager
def _downloading(url: str, progress: Progress, cure: str = "") -> Iterator[None]:
    progress.advance("Downloading the weights")
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # it logs each retry, and advertises accounts
    try:
        yield
    except Exception as error:  # the types differ between HTTP clients
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        if cure:
            raise FewLabelError(
                f"Cannot download {url} ({type(error).__name__}). {cure}"
            ) from error
        raise FewLabelError(_why_no_download(url, error)) from error
    finally:
        hub_log.setLevel(level)


def _why_no_download(url: str, error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, import_hub().errors.GatedRepoError):
        return (
            f"The model is gated. Accept its terms at {url.partition('/resolve/')[0]}, and set "
            "HF_TOKEN or run `hf auth login`."
        )
    if status in (401, 403, 404):
        return f"The hub has no {url} (HTTP {status}). Check --backbone, or give --weights FILE."
    return (
        f"Cannot download the weights ({type(error).__name__}). On a machine with a network, "
        f"save {url}, copy it here, and add --weights FILE."
    )
