"""A saved model on one image: from a cold process, and in a camera's loop. Usage: RUN FOLDER"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import print_table

import fewlabel

run, paths = sys.argv[1], sorted(Path(sys.argv[2]).glob("*/*.jpg"))[:672]
model, frame = fewlabel.load(run), np.asarray(fewlabel.read_image(paths[0]))


def fastest(work, n):
    return 1000 * min(timeit.repeat(work, number=1, repeat=n))


def process(code):
    return fastest(
        lambda: subprocess.run([sys.executable, "-c", code, run, paths[0]], check=True), 5
    )


with tempfile.TemporaryDirectory() as cache:
    os.environ["FEWLABEL_CACHE"] = cache
    model.predict(paths[:32])
    rows = {
        "Its share of a batch": fastest(lambda: model.predict(paths[32:]), 1) / len(paths[32:]),
        "Alone, warm": fastest(lambda: model.answer(frame), 50),
        "From a cold process": process(
            "import sys, fewlabel; fewlabel.load(sys.argv[1]).answer(sys.argv[2])"
        ),
        "Importing NumPy and OpenVINO": process(
            "import sys; sys.modules['openvino_telemetry'] = None; import numpy, openvino"
        ),
    }
print_table(["One image", "Milliseconds"], list(map(list, rows.items())))
