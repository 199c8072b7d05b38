"""Small pictures of a pool's images, with their heat maps where the model sees patches."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.embedding.memo import memoised
from fewlabel.files.images import Rendering
from fewlabel.inference.heat import own_range
from fewlabel.progress import Progress
from fewlabel.report.pictures import heat_address, thumbnail_address
from fewlabel.runs.heat import heat_maps
from fewlabel.runs.labelled_pool import LabelledPool
from fewlabel.threads import threaded_map

_IMAGES_FOR_SCALE = 100


class Thumbnails:
    def __init__(self, pool: LabelledPool) -> None:
        self._pool, self._heats = pool, dict[int, FloatArray]()
        self._rendering = pool.model.recipe.rendering if pool.model.recipe else Rendering()

    def addresses(self, file_names: list[str], progress: Progress) -> list[str | None]:
        """Those with no heat map are cached, since decoding large photographs takes long."""
        pool = self._pool
        if pool.model.focus and pool.source.has_pictures:
            wanted = set(file_names)
            self._make_heats([row for row, name in enumerate(pool.file_names) if name in wanted])
        if pool.model.focus or not pool.source.has_pictures:
            return list(threaded_map(self.address, file_names))
        pictures = [p for p in pool.source.pictures(file_names) if p.digest]
        keys = [f"thumbnail {self._rendering} {digest}" for _, digest in pictures]
        found = memoised(keys, lambda n: self.address(pictures[n].name), "Drawing", progress)
        cached = {name: address for (name, _), address in zip(pictures, found, strict=True)}
        return [cached.get(name) or self.address(name) for name in file_names]

    def address(self, file_name: str) -> str | None:
        """A `data:` address. None where the run was made from vectors."""
        pool, rendering = self._pool, self._rendering
        if path := pool.teachers.path_of(file_name):
            return thumbnail_address(path, rendering)
        if not pool.source.has_pictures or file_name not in pool.source.rows:
            return None
        image = pool.source.find(file_name)
        if pool.model.focus and file_name not in pool.skipped:
            return heat_address(image, rendering, *self.heat_in_range(file_name))
        return thumbnail_address(image, rendering)

    def heat_in_range(self, file_name: str) -> tuple[FloatArray, float, float]:
        """The heat map, and the values to draw as cool and as hot."""
        [heat] = self._make_heats([self._pool.row_of(file_name)])
        return heat, *(self._shared_range if self._pool.model.focus else own_range(heat))

    def _make_heats(self, rows: Sequence[int]) -> list[FloatArray]:
        """They are kept, since many at once take a fraction of the time."""
        new = [row for row in rows if row not in self._heats]
        self._heats.update(zip(new, heat_maps(self._pool, new), strict=True))
        return [self._heats[row] for row in rows]

    @cached_property
    def _shared_range(self) -> tuple[float, float]:
        """One scale for all images, so that a plain one stays cool."""
        n = len(self._pool.file_names)
        maps = np.array(self._make_heats(range(0, n, 1 + n // _IMAGES_FOR_SCALE)))
        return float(np.quantile(maps, 0.95)), float(np.quantile(maps.max(axis=(1, 2)), 0.85))
