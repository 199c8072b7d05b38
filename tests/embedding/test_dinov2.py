"""Our graph of the default backbone, against timm's."""

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_image

from fewlabel import embed
from fewlabel.embedding import dinov2
from fewlabel.embedding.options import DEFAULT_BACKBONE


@pytest.fixture(scope="module")
def reference():
    return timm.create_model(DEFAULT_BACKBONE, pretrained=True, dynamic_img_size=True).eval()


def tokens_by_timm(model, pixels):
    mean, std = (255 * torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))
    with torch.inference_mode():
        return model.forward_features(((torch.tensor(pixels) - mean) / std).permute(0, 3, 1, 2))[0]


@pytest.mark.parametrize("grid", [(5, 9), (40, 3)])
def test_patch_tokens_at_any_size(reference, grid):
    size = 14 * grid[1], 14 * grid[0]
    pixels = np.array(Image.fromarray(load_sample_image("flower.jpg")).resize(size))[None]
    weights = dinov2.Weights.of({k: v.numpy() for k, v in reference.state_dict().items()})
    graph = dinov2.network(weights, size[::-1], dinov2.plain_product, with_patches=True)
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())
    expected = tokens_by_timm(reference, pixels)[1:]
    assert_allclose(session.run(["last"], {"pixels": pixels})[0][0], expected, atol=0.01)


def test_exact_is_float32_and_takes_a_torch_file_too(reference, tmp_path):
    pixels = np.array(Image.fromarray(load_sample_image("china.jpg")).resize((224, 224)))
    tokens = tokens_by_timm(reference, pixels[None]).numpy()
    expected = np.r_[tokens[0], tokens[1:].mean(axis=0)]
    torch.save(reference.state_dict(), tmp_path / "weights.pth")
    [vector] = embed([pixels], exact=True, weights=tmp_path / "weights.pth").vectors
    # Storing in half precision moves a number by 1e-4 at most. Computing in it moves it more.
    assert_allclose(vector, expected / np.linalg.norm(expected), atol=1.5e-4)
