"""Images per second that decoding alone gives, in threads and in processes."""

import sys
import time
from functools import partial
from pathlib import Path

from common import print_table

from fewlabel.embedding.decoding import InProcesses, decode_all
from fewlabel.files.images import Rendering
from fewlabel.threads import threaded_map, usable_cores

paths = sorted(Path(sys.argv[1]).glob("*/*.jpg")) * 5
batches = [paths[start : start + 32] for start in range(0, len(paths), 32)]
decode = partial(decode_all, Rendering(), (224, 224))


def rate(decoder, n_threads):
    list(threaded_map(decoder, batches[: 2 * n_threads], n_threads))  # starts the processes
    start = time.perf_counter()
    return sum(map(len, threaded_map(decoder, batches, n_threads))) / (time.perf_counter() - start)


counts = sorted({1, 2, usable_cores()})
rows = [[n, rate(decode, n), rate(InProcesses(Rendering(), (224, 224), n), n + 1)] for n in counts]
print_table(["Workers", "Threads", "Processes"], rows)
