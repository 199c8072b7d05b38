import os
import shutil
import subprocess

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from numpy.testing import assert_array_equal
from PIL import Image
from safetensors.torch import save_file
from sklearn.datasets import load_sample_image
from support import FEWLABEL, cached_vectors, copy_into, wait_until

from fewlabel import FewLabelError, embed
from fewlabel.embedding.network import Network
from fewlabel.embedding.options import DEFAULT_BACKBONE
from fewlabel.files.vectors import Recipe
from fewlabel.methods.cospace.splitting import split_network


@pytest.fixture
def photograph(tmp_path):
    Image.fromarray(load_sample_image("china.jpg")).save(path := tmp_path / "china.png")
    return path


def timm_input(path):
    transform = timm.data.create_transform(
        224, crop_pct=1.0, crop_mode="squash", interpolation="bicubic"
    )
    return transform(Image.open(path).convert("RGB"))[None]


def cosine(a, b):
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


@torch.inference_mode()
def test_the_default_is_the_class_token_and_mean_patch_of_the_whole_frame(photograph):
    model = timm.create_model(DEFAULT_BACKBONE, pretrained=True, img_size=224).eval()
    tokens = model.forward_features(timm_input(photograph))[0].numpy()
    expected = np.r_[tokens[0], tokens[1:].mean(axis=0)]
    assert cosine(embed([photograph], exact=True).vectors[0], expected) > 0.998
    assert cosine(embed([photograph]).vectors[0], expected) > 0.98


def test_any_timm_model_goes_by_its_name(photograph):
    model = timm.create_model("resnet18", pretrained=True, num_classes=0).eval()
    embedded = embed([photograph], backbone="resnet18")
    assert cosine(embedded.vectors[0], model(timm_input(photograph))[0].detach().numpy()) > 0.995
    assert embedded.recipe.backbone == "resnet18.a1_in1k"


@torch.inference_mode()
def test_vgg_gives_fc6_after_its_relu_also_when_split(photograph, tmp_path, monkeypatch):
    # Normal draws for its 130 million weights would take most of the time.
    monkeypatch.setattr(torch.nn.init, "normal_", lambda weights, *_: weights)
    model = timm.create_model("vgg11").eval()
    save_file(model.state_dict(), weights := tmp_path / "random.safetensors")
    expected = model.pre_logits.fc1(model.forward_features(timm_input(photograph))).relu()
    pixels = torch.tensor(np.array(Image.open(photograph).resize((224, 224))))
    network = Network(Recipe("vgg11", "", "fc6", 224), weights)
    weights.unlink()
    trunk, tail, _ = split_network(network, 224, 0.16)
    for vector in (network(pixels[None]), tail(trunk(pixels[None]))):
        assert cosine(vector[0].numpy(), expected.ravel().numpy()) > 0.9999


def test_a_copy_of_the_weights_gives_the_same_recipe(example, tmp_path):
    published = try_to_load_from_cache(f"timm/{DEFAULT_BACKBONE}", "model.safetensors")
    copy = shutil.copy(published, tmp_path / "copy.safetensors")
    assert embed(example.paths[:1], weights=copy).recipe == example.embedded.recipe


def test_a_file_that_holds_no_weights_is_named(example, tmp_path):
    (weights := tmp_path / "page.safetensors").write_text("<html>")
    with pytest.raises(FewLabelError, match=r"page\.safetensors does not hold weights"):
        embed(example.paths[:1], weights=weights)


def test_a_vector_does_not_depend_on_its_batch_or_on_the_cache(example, fresh_cache):
    assert_array_equal(embed(example.paths[40:3:-7]).vectors, example.embedded.vectors[40:3:-7])


def test_the_cache_follows_content_and_not_names(example, fresh_cache, tmp_path):
    first, second = copy_into(tmp_path / "a", example.paths[:2])
    embed([first, second, *copy_into(tmp_path / "b", [first])])
    assert cached_vectors(fresh_cache) == 2
    before = first.stat()
    first.write_bytes(example.paths[5].read_bytes())
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_array_equal(embed([first]).vectors[0], example.embedded.vectors[5])


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_unreadable_files_are_listed_and_the_rest_go_on(example, tmp_path):
    copy_into(tmp_path, example.paths[:1])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    (tmp_path / "cut.png").write_bytes(example.paths[1].read_bytes()[:500])
    (tmp_path / "link.png").symlink_to("nowhere.png")
    os.mkfifo(tmp_path / "pipe.png")
    embedded = embed(tmp_path)
    assert embedded.file_names == ["000.png"]
    causes = {"empty.jpg": "empty", "page.jpg": "not an image", "cut.png": "cut short"}
    causes |= {"link.png": "No such file", "pipe.png": "not a regular file"}
    assert embedded.skipped.keys() == causes.keys()
    assert all(cause in embedded.skipped[name] for name, cause in causes.items())


def test_a_killed_run_keeps_its_batches(example, fresh_cache, tmp_path):
    copy_into(tmp_path / "images", example.paths[:96])
    command = [FEWLABEL, "embed", tmp_path / "images", "--out", tmp_path / "out.npz"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: cached_vectors(fresh_cache))
        process.kill()
    assert 0 < cached_vectors(fresh_cache) < 96
    assert not (tmp_path / "out.npz").exists()
    assert_array_equal(embed(tmp_path / "images").vectors, example.embedded.vectors[:96])


def test_a_damaged_cache_is_rebuilt(example, fresh_cache):
    (fresh_cache / "vectors-1.sqlite").write_bytes(b"not a database" * 1000)
    assert_array_equal(embed(example.paths[:2]).vectors, example.embedded.vectors[:2])
