"""Images per second from files to vectors, beside the usual timm loop in half precision."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import timm
import torch
from common import print_table
from safetensors.torch import load_file
from torchvision.datasets import ImageFolder

from fewlabel import embed
from fewlabel.embedding.devices import has_half_precision
from fewlabel.embedding.options import DEFAULT_BACKBONE

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="with subfolders of images")
parser.add_argument("--weights")
options = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
dataset = ImageFolder(
    options.folder, timm.data.create_transform(224, crop_pct=1, crop_mode="squash")
)
paths = [path for path, _ in dataset.samples]


@torch.inference_mode()
def timm_loop(n_workers):
    overlay = {"state_dict": load_file(options.weights)} if options.weights else None
    model = timm.create_model(DEFAULT_BACKBONE, True, pretrained_cfg_overlay=overlay, img_size=224)
    batch_size = 64 if device == "cuda" else 8
    with torch.autocast(device, enabled=device == "cuda" or has_half_precision()):
        model.eval().to(device)(torch.zeros(batch_size, 3, 224, 224, device=device))
        start = time.perf_counter()
        for batch, _ in torch.utils.data.DataLoader(dataset, batch_size, num_workers=n_workers):
            model(batch.to(device)).cpu()
    return len(dataset) / (time.perf_counter() - start)


def ours(exact):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FEWLABEL_CACHE"] = cache
        embed(paths[:4], weights=options.weights, exact=exact)  # converts the network, once
        start = time.perf_counter()
        embed(paths[4:], weights=options.weights, exact=exact)
        return len(paths[4:]) / (time.perf_counter() - start)


rates = {"timm loop": timm_loop(0), "fewlabel": ours(exact=False)}
if device == "cuda":
    rates["timm loop, a decoding process per core"] = timm_loop(os.cpu_count())
else:
    rates["fewlabel --exact"] = ours(exact=True)
print_table(
    [device, "Images/s", "Ratio"], [[k, v, v / rates["timm loop"]] for k, v in rates.items()]
)
