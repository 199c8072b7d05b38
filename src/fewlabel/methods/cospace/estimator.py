"""Deep Co-Space as an estimator on image files."""

import hashlib
import os
from itertools import batched
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.calibration.chart import Chart, charted_among
from fewlabel.calibration.doubts import suspects_by_ridge
from fewlabel.calibration.estimator import DoubtingClassifier
from fewlabel.calibration.fitting import PoolScores
from fewlabel.calibration.leave_one_out import Roles
from fewlabel.calibration.transduction import Reading, calibrate
from fewlabel.embedding.backbones import UNTRAINED, recipe_for
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.devices import choose_device
from fewlabel.embedding.embedder import digests_of
from fewlabel.embedding.libraries import import_torch
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions
from fewlabel.embedding.pipeline import ImageEmbedder
from fewlabel.embedding.runtimes import BATCH_SIZE
from fewlabel.errors import FewLabelError
from fewlabel.estimator import checked, encode_labels
from fewlabel.files.images import AnyImage, UnreadableImage, describe_failure
from fewlabel.files.in_memory import as_images
from fewlabel.files.vectors import Recipe
from fewlabel.inference.classifier import Classifier
from fewlabel.inference.scorers import Linear, linear_scores
from fewlabel.labels import UNLABELLED, require_two_classes
from fewlabel.methods.cospace.rounds import Rounds, fit_last_layer
from fewlabel.methods.cospace.selection import CRITERIA
from fewlabel.methods.cospace.worth import ValidationBesideDefault
from fewlabel.methods.manifold.classifier import FewLabelClassifier
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.progress import SILENT, Progress

MAX_POOL = 25_000
_VALIDATION_SHARE = 0.2
_STEPS, _STEPS_FROM_SCRATCH = 60, 300


class DeepCoSpace(DoubtingClassifier):
    """Mines labels while it fine-tunes a network (Chen et al. 2017). `X` is a list of image files.

    Parameters
    ----------
    max_rounds : int
        Rounds of mining and training. 0 trains on the given labels alone.
    criterion : {"guided", "published", "identity", "confidence"}
        How rows are mined. "published" is eq. 5 and 6, and "identity" is their ablation, eq. 7
        and 8. "guided" is eq. 5 and 6 on adapted features, with the default method's consent.
        "confidence" is Yarowsky's self-training.
    max_per_round : int
        The most rows that a round takes.
    guard : bool
        Cap each class in each round, and keep the round that validation labels find best.
    trained_share : float
        The share of the network's layers, from its end, that is trained. 1 needs a GPU.
    n_steps : int, optional
        Training steps per round, of 32 images each: 60, or 300 for "small_vgg".
    autoencoder : bool
        Also train to rebuild all images, labelled or not (SWWAE). It needs a VGG backbone, or
        "small_vgg", which is trained from nothing at 64 pixels.
    checkpoint : path, optional
        A file written after each round, from which an equal `fit` goes on.
    random_state : int
    backbone, weights, device, value_range, bands
        See `EmbeddingOptions`. "alexnet" is known too.

    Attributes
    ----------
    classes_, transduction_, label_distributions_, novelty_, flags_, leave_one_out_
        See `DoubtingClassifier`.
    mined_labels_ : ndarray of shape (n_samples,)
        The label mined in a round that was kept, else -1.
    mined_rounds_ : ndarray of shape (n_samples,)
        The round in which it was mined, from 1, else -1.
    n_rounds_, kept_round_ : int
    vectors_ : ndarray of shape (n_samples, n_features)
        The fitted images, as the fine-tuned network sees them.
    recipe_ : Recipe
        How images are embedded, with the fine-tuned weights.
    """

    stored_attributes = ("classes_", "calibration_", "recipe_", "last_layer_", "kept_round_")
    local_parameters = ("weights", "checkpoint", "device")

    def __init__(
        self,
        max_rounds: int = 5,
        *,
        criterion: str = "guided",
        max_per_round: int = 1000,
        guard: bool = True,
        trained_share: float = 0.16,
        n_steps: int | None = None,
        autoencoder: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
        random_state: int = 0,
        backbone: str = DEFAULT_BACKBONE,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        value_range: tuple[float, float] | None = None,
        bands: tuple[int, int, int] | None = None,
    ) -> None:
        self.max_rounds = max_rounds
        self.criterion = criterion
        self.max_per_round = max_per_round
        self.guard = guard
        self.trained_share = trained_share
        self.n_steps = n_steps
        self.autoencoder = autoencoder
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.backbone = backbone
        self.weights = weights
        self.device = device
        self.value_range = value_range
        self.bands = bands

    def fit(
        self, X: Any, y: ArrayLike, model_led: ArrayLike | None = None, progress: Progress = SILENT
    ) -> Self:
        """`y` is -1 for unlabelled images. Of those, 25,000 at most take part in the rounds."""
        self.check_parameters()
        import_torch("Deep Co-Space")
        if (paths := as_images(X)) is None:
            raise FewLabelError("DeepCoSpace trains on pictures. Give it a list of image files.")
        self.classes_, codes = encode_labels(y, len(paths))
        require_two_classes(self.classes_)
        rng = np.random.default_rng(self.random_state)
        rows = np.flatnonzero(codes != UNLABELLED)
        used = np.union1d(rows, rng.permutation(np.flatnonzero(codes == UNLABELLED))[:MAX_POOL])
        tuner, recipe, digests = with_cache(
            lambda cache: self._prepare([paths[i] for i in used], cache, progress), progress
        )

        frozen, known = tuner.features("Reading features"), np.searchsorted(used, rows)
        bursts = find_bursts(frozen[known], mean_pair_distance(frozen))
        roles = Roles.of(model_led, codes, rows)
        tested = _validation_rows(codes[rows], bursts, roles.is_evidence & self.guard, rng)
        n_steps = self.n_steps or (_STEPS_FROM_SCRATCH if recipe.weights == UNTRAINED else _STEPS)
        settings: dict[str, Any] = {
            "criterion": self.criterion,
            "max_per_round": self.max_per_round,
            "guard": self.guard,
            "n_steps": n_steps,
            "seed": self.random_state,
        }
        rounds = Rounds(
            tuner, given=codes[used], validation=known[tested], progress=progress, **settings
        )
        job = (settings, self.trained_share, self.autoencoder, recipe, digests)
        job_name = hashlib.sha256(repr((job, codes.tolist(), tested.tolist())).encode()).hexdigest()
        checkpoint = Path(self.checkpoint) if self.checkpoint else None
        state = rounds.run(frozen, self.max_rounds, checkpoint, job_name)
        features, learned = rounds.finish(state)

        self.n_rounds_, self.kept_round_ = len(state.validation_scores) - 1, rounds.kept(state)
        self.recipe_, self.n_features_in_ = recipe.tuned_with(tuner.weights()), features.shape[1]
        self.last_layer_ = fit_last_layer(features, learned)
        mined = (learned != UNLABELLED) & (codes[used] == UNLABELLED)
        self._note_mined(len(paths), used[mined], learned[mined], state.mined_in[mined])

        positions = np.empty((len(paths), features.shape[1]), np.float32)
        positions[used] = features
        if len(rest := np.setdiff1d(np.arange(len(paths)), used)):
            positions[rest] = self._embed([paths[i] for i in rest], progress)
        self.vectors_, scores = positions, linear_scores(positions, self.last_layer_)
        default = FewLabelClassifier().fit(frozen, rounds.visible).transduction_[known]
        leave_one_out = ValidationBesideDefault(
            rows, codes[rows], bursts, scores[rows], tested=tested, default_answers=default
        )
        leave_one_out.scores[tested] = state.validation_scores[self.kept_round_]
        charted = charted_among(used)
        chart, on_chart = Chart.of(charted, positions[charted]), scores[charted]
        found = calibrate(
            Classifier(self.n_features_in_, [], Linear(self.last_layer_), None),
            leave_one_out,
            roles=roles,
            positions=positions[rows],
            chart=chart,
            scores=PoolScores.calibrated(on_chart, on_chart, leave_one_out, roles, guess=1.0),
            readings=[Reading(scores, positions)],
        )
        # The tuned network has learned the wrong labels too, so the frozen one is asked.
        self._adopt(found.with_suspects(suspects_by_ridge(leave_one_out, frozen[known])))
        return self

    def _note_mined(self, n_rows: int, rows: IntArray, codes: IntArray, rounds: IntArray) -> None:
        kind = int if self.classes_.dtype.kind in "iu" else object
        self.mined_labels_: Any = np.full(n_rows, UNLABELLED, kind)
        self.mined_rounds_ = np.full(n_rows, UNLABELLED)
        self.mined_labels_[rows], self.mined_rounds_[rows] = self.classes_[codes], rounds

    @classmethod
    def embedding_as(cls, options: EmbeddingOptions) -> Self:
        """It always trains the exact network, on one machine."""
        return cls(
            **{n: value for n, value in vars(options).items() if n not in ("ray", "exact", "grid")}
        )

    def check_parameters(self) -> None:
        if self.criterion not in CRITERIA:
            raise FewLabelError(f"criterion must be one of {CRITERIA}, not {self.criterion!r}.")
        if not isinstance(self.max_rounds, Integral) or self.max_rounds < 0:
            raise FewLabelError(f"The rounds must be a whole number from 0, not {self.max_rounds}.")
        if not 0 < self.trained_share <= 1:
            raise FewLabelError(
                f"The trained share must be above 0, up to 1, not {self.trained_share}."
            )

    def _options(self) -> EmbeddingOptions:
        return EmbeddingOptions(
            self.backbone, self.weights, self.device, self.value_range, self.bands
        )

    def _prepare(
        self, paths: list[AnyImage], cache: Cache, progress: Progress
    ) -> tuple[Any, Recipe, list[str]]:
        from fewlabel.embedding.network import load_network
        from fewlabel.methods.cospace.training import Tuner

        options, digests = self._options(), []
        for batch in batched(paths, BATCH_SIZE, strict=False):
            for path, found in zip(batch, digests_of(batch, cache), strict=True):
                if isinstance(found, OSError):
                    raise UnreadableImage(path, describe_failure(found))
                digests.append(found)
        recipe = recipe_for(options, cache, progress, to_train=True)
        progress.advance("Preparing the network")
        network, device = (
            load_network(recipe, options, cache, progress),
            choose_device(self.device, progress),
        )
        tuner = Tuner(network, recipe, self.trained_share, self.autoencoder, device, progress)
        tuner.read(paths, cache.folder)
        return tuner, recipe, digests

    def _embed(self, paths: list[AnyImage], progress: Progress = SILENT) -> FloatArray:
        return ImageEmbedder(self.recipe_, self._options()).vectors(paths, progress)

    def fitted(self) -> Classifier:
        return Classifier(self.n_features_in_, [], Linear(self.last_layer_), self.calibration_)

    def _vectors(self, X: Any) -> FloatArray:
        """`X` is images, or the vectors that `recipe_` made of them."""
        check_is_fitted(self)
        images = as_images(X)
        return checked(self, X if images is None else self._embed(images), reset=False)


def _validation_rows(
    codes: IntArray, bursts: IntArray, usable: BoolArray, rng: np.random.Generator
) -> BoolArray:
    """A fifth of each class's bursts, leaving it two at least. Mixed bursts take no part."""
    lowest, highest = np.full(bursts.max() + 1, codes.max()), np.zeros(bursts.max() + 1, int)
    np.minimum.at(lowest, bursts, codes)
    np.maximum.at(highest, bursts, codes)
    chosen = []
    for code in np.unique(codes):
        own = np.unique(bursts[usable & (codes == code) & (lowest == highest)[bursts]])
        chosen.append(rng.permutation(own)[: round(_VALIDATION_SHARE * len(own))])
    return np.isin(bursts, np.concatenate(chosen))
