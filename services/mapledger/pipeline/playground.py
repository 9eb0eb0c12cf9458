"""The playground's compute process: the real engines on the teaching sets, with nothing recorded."""

import numpy as np

from mapledger import examples, processes
from mapledger.errors import MapledgerError
from mapledger.reporting import palette
from mapledger.reporting.dots import Window
from mapledger.schemas.embeddings import Setting
from mapledger.schemas.playground import KEPT_NEIGHBORS, Film, Still, Trial
from mapledger.science import neighbors
from mapledger.science.distances import map_space
from mapledger.science.methods import Frame, frames
from mapledger.science.reference import pca_map
from mapledger.science.space import Ints, Space

_STILLS = 101
_IDLE_SECONDS = 3600
"""After this long without a trial, the process ends and gives its memory back."""
_PARAMETERS = {"tsne": {"perplexity", "learning_rate"}, "umap": {"n_neighbors"}}
_SHORT_SCHEDULE = {"early_exaggeration": 4, "early_exaggeration_iter": 100, "n_iter": 400}
"""The usual factor of 12 would squeeze a hundred points into one, and leave nothing to watch."""
_ROW_EPOCHS = 50_000
"""UMAP's usual 500 epochs for a hundred rows, and fewer for more, so that every film takes about as long."""


def film(trial: Trial) -> Film:
    sample = examples.generate(trial.example, trial.seed)
    space = Space(sample.values)
    requested = trial.model_dump(include=_PARAMETERS[trial.method], exclude_none=True)
    requested |= _SHORT_SCHEDULE if trial.method == "tsne" else {"n_epochs": _ROW_EPOCHS // space.n}
    setting = Setting(method=trial.method, seed=trial.seed, requested=requested)
    shots = frames(space, setting, _STILLS)
    nearest = neighbors.graph(space, KEPT_NEIGHBORS).indices
    classes = dict.fromkeys(sample.labels)
    return Film(
        stills=[_still(frame, nearest) for frame in shots],
        pca=_still(Frame(0, False, pca_map(space, 2).coordinates), nearest),
        neighbors=nearest.tolist(),
        features=sample.values.shape[1],
        labels=sample.labels,
        colors=dict(zip(classes, map(palette.hex_code, palette.categorical(len(classes))), strict=True)),
        lesson=sample.lesson,
    )


def _still(frame: Frame, nearest: Ints) -> Still:
    points = frame.coordinates.astype(np.float64)
    window = Window.around(points)
    scaled = 2 * (points - (window.left, window.bottom)) / window.side - 1
    on_map = neighbors.graph(map_space(scaled), KEPT_NEIGHBORS).indices
    return Still(
        iteration=frame.iteration,
        exaggerated=frame.exaggerated,
        points=(1000 * scaled).round().astype(int).ravel().tolist(),
        width=float(np.ptp(points, axis=0).max()),
        kept=float((nearest[:, :, None] == on_map[:, None, :]).any(axis=2).mean()),
    )


def main() -> None:
    """Answers each trial with its film in JSON, or with the error that it met."""
    pipe = processes.parent()
    while pipe.poll(_IDLE_SECONDS):
        trial = pipe.recv()
        try:
            pipe.send(film(trial).model_dump_json())
        except MapledgerError as error:
            pipe.send(error)


if __name__ == "__main__":
    main()
