"""The images that the page puts to a person for an audit, or for clearing."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt

from fewlabel.review.background import Background
from fewlabel.review.session import Session
from fewlabel.runs.asking import Asker
from fewlabel.runs.clearing import before_any_model
from fewlabel.runs.draws import Draws
from fewlabel.runs.ledger import MEASURE

_MAX_DRAWN = 200


def draw(
    session: Session,
    background: Background,
    purpose: Literal["measure", "clear"],
    n: NonNegativeInt,
) -> dict[str, Any]:
    """No guess goes with them: seeing it would sway the answers that judge the model."""
    with session.lock:
        so_far, judged, rows = background.so_far, background.current, np.empty(0, int)
        is_ready = so_far and judged and judged.result.embedded is background.complete
        if not (is_ready and so_far and judged):
            return {"images": [], "epoch": session.epoch}
        ledger, n = session.held.ledger, min(n, _MAX_DRAWN)
        draws, teachers = (
            Draws.of(so_far.embedded, session.held),
            so_far.teachers.as_labelled_in(ledger),
        )
        asker = Asker(ledger, so_far.embedded, teachers, draws, pool=so_far.pool, all_at_once=True)
        if purpose == MEASURE:
            rows = asker.to_measure(n, lambda: judged.result.probabilities)
        elif name := session.run.class_to_clear():
            unknown = before_any_model(name, session.run.settings.max_missed, len(draws.names))
            clearance = judged.result.clearance or unknown
            # The result may be some answers old. Its plan still holds for what is left of it.
            left = clearance.to_check[draws.is_open[clearance.to_check]]
            left = left[~session.is_set_aside[so_far.images[left]]]
            rows = asker.to_clear(n, replace(clearance, to_check=left))
        session.note_draws()
        names = [draws.names[row] for row in rows]
        images = [
            {"image": session.source.rows[name], "name": name, "picked": ledger.asked[name]}
            for name in names
        ]
        return {"images": images, "epoch": session.epoch}
