import numpy as np
import pytest
import timm
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import copy_into, keep_labels, read_rows
from torchvision.models import AlexNet

from fewlabel import DeepCoSpace, FewLabelError, load, save
from fewlabel.cli.app import main
from fewlabel.embedding.network import Network
from fewlabel.files.vectors import Recipe
from fewlabel.methods.cospace import rounds
from fewlabel.methods.cospace.splitting import split_network
from fewlabel.methods.cospace.swwae import WhatWhere
from fewlabel.progress import Progress

SMALL = {"backbone": "small_vgg", "n_steps": 15, "device": "cpu"}


@pytest.fixture(scope="module")
def pool(example):
    rows = np.flatnonzero(np.isin(example.codes, [0, 1, 4]))[:120]
    return np.array(example.paths)[rows], keep_labels(example.codes[rows], 10), example.codes[rows]


def test_the_networks_own_weights_change_and_travel_with_the_model(pool, tmp_path):
    paths, truth = pool[0][:30], pool[2][:30]
    y = keep_labels(truth, 4)
    names = np.array(["zero", "one", "", "", "four"])
    given = [None if code == -1 else names[code] for code in y]
    model = DeepCoSpace(1, n_steps=2, checkpoint=tmp_path / "secret.npz").fit(paths, given)
    mined = model.mined_rounds_ == 1
    assert mined.sum() >= 3
    assert np.mean(model.mined_labels_[mined] == names[truth[mined]]) > 0.9
    assert (model.mined_labels_[y != -1] == -1).all()

    published = timm.create_model(model.recipe_.backbone, pretrained=True).state_dict()
    tuned = model.recipe_.tuned["backbone.blocks.11.mlp.fc1.weight"]
    assert 1e-5 < abs(tuned - published["blocks.11.mlp.fc1.weight"].numpy()).max() < 0.01
    assert not any("blocks.9." in name for name in model.recipe_.tuned)

    save(model, tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()
    answers = load(tmp_path / "model").predict_proba(paths[:6])
    assert_allclose(answers, model.label_distributions_[:6], atol=0.05)


def test_a_stopped_fit_goes_on_to_the_same_model(pool, tmp_path):
    class Stopping(Progress):
        def advance(self, stage, done=0, total=None):
            if stage == "Round 2: training":
                raise KeyboardInterrupt

    class Recording(Progress, list):
        def advance(self, stage, done=0, total=None):
            self.append(stage)

    paths, y, _ = pool
    settings = SMALL | {"n_steps": 2, "autoencoder": True}
    model = DeepCoSpace(2, checkpoint=tmp_path / "checkpoint", **settings)
    with pytest.raises(KeyboardInterrupt):
        model.fit(paths, y, progress=Stopping())
    model.fit(paths, y, progress=(stages := Recording()))
    assert "Round 2: training" in stages
    assert "Round 1: training" not in stages
    undisturbed = DeepCoSpace(2, **settings).fit(paths, y)
    assert model.recipe_ == undisturbed.recipe_
    assert_array_equal(model.label_distributions_, undisturbed.label_distributions_)


def test_rounds_that_mine_wrong_labels_are_not_kept(pool, monkeypatch):
    def misleading(*arguments):
        found = honest(*arguments)
        return found._replace(labels=(found.labels + 1) % 3)

    honest, (paths, _, truth) = rounds.candidates, pool
    monkeypatch.setattr(rounds, "candidates", misleading)
    monkeypatch.setattr("fewlabel.methods.cospace.selection._SHARE_PER_CLASS", 1)
    y = keep_labels(truth, 15)
    model = DeepCoSpace(2, **SMALL).fit(paths, y)
    assert (model.n_rounds_ > 0, model.kept_round_) == (True, 0)
    assert (model.mined_labels_ == -1).all()
    assert model.recipe_ == DeepCoSpace(0, **SMALL).fit(paths, y).recipe_


def test_the_autoencoder_learns_to_rebuild(example):
    what_where = WhatWhere(Network(Recipe("small_vgg", "untrained", "pooled", 64), None)).train()
    pixels = torch.randint(256, (4, 8, 8, 3), generator=torch.Generator().manual_seed(0))
    pixels = pixels.repeat_interleave(4, 1).repeat_interleave(4, 2)
    optimiser, first = torch.optim.Adam(what_where.parameters(), 3e-3), what_where(pixels).item()
    for _ in range(40):
        optimiser.zero_grad()
        what_where(pixels).backward()
        optimiser.step()
    assert what_where(pixels).item() < first / 2


@pytest.mark.parametrize(("name", "layer"), [("alexnet", "fc6"), ("convnext_atto", "pooled")])
def test_other_networks_split_with_random_weights(name, layer, tmp_path):
    torch.save(
        (AlexNet() if name == "alexnet" else timm.create_model(name)).state_dict(), tmp_path / "w"
    )
    network = Network(Recipe(name, "", layer, 224), tmp_path / "w")
    (tmp_path / "w").unlink()
    trunk, tail, trained = split_network(network, 224, 0.16)
    pixels = torch.randint(256, (1, 224, 224, 3), dtype=torch.uint8)
    torch.testing.assert_close(vector := tail(trunk(pixels)), network(pixels))
    vector.sum().backward()
    assert {n for n, p in network.named_parameters() if p.grad is not None} == set(trained)


def test_the_command_then_predict(pool, example, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("fewlabel.methods.cospace.estimator._STEPS", 3)
    paths, y, _ = pool
    for code in set(y):
        copy_into(tmp_path / "images" / ("" if code == -1 else str(code)), paths[y == code][:12])
    (tmp_path / "images/empty.png").touch()
    images, run, new = (str(tmp_path / name) for name in ("images", "run", "new"))
    method = ["--method", "cospace", "--backbone", "resnet18", "--trained-share", "0.01"]
    assert main(["label", images, *method, "--rounds", "1", "--out", run]) == 0
    said = capsys.readouterr()
    assert "Round 1:" in said.err
    assert "no clear gain over --method auto" in " ".join(said.out.split())
    assert [row["file_name"] for row in read_rows(tmp_path / "run/skipped.csv")] == ["empty.png"]
    assert main(["predict", run, images, "--out", new]) == 0
    rows = read_rows(tmp_path / "new/labels.csv")
    assert np.mean([row["label"] == example.truth[row["file_name"][-7:]] for row in rows]) > 0.9
    assert main(["predict", run, str(example.vectors), "--out", new]) == 2


def test_vectors_are_refused(digits):
    with pytest.raises(FewLabelError, match="trains on pictures"):
        DeepCoSpace().fit(digits.X, digits.y)
