"""Turns each detector's outputs into the boxes that its own demo would draw.

Each function returns the score of every cell, and rows of a class, a score and two corners.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.peer import Array, log_softmax
from benchmarks.photos import has_like_box

Decode = Callable[[list[Array]], tuple[Array, Array]]


def sigmoid(values: Array) -> Array:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


def suppress(scores: Array, corners: Array, least: float, classes: Array | int = 0) -> Array:
    """Does non-maximum suppression within each class."""
    rows = np.column_stack([np.broadcast_to(classes, scores.shape), scores, corners])
    rows = rows[scores > least]
    kept = rows[:0]
    for row in rows[np.argsort(-rows[:, 1], kind="stable")]:
        if not has_like_box(kept, row):
            kept = np.vstack([kept, row])
    return kept


def list_cells(side: int) -> Array:
    """Returns the column and the row of each cell of a square map."""
    return np.indices((side, side))[::-1].reshape(2, -1).T


def decode_ultraface(outputs: list[Array]) -> tuple[Array, Array]:
    scores = outputs[0][0, :, 1]
    return scores, suppress(scores, outputs[1][0], 0.7)


def decode_picodet(outputs: list[Array]) -> tuple[Array, Array]:
    """The model suppresses boxes itself, and the last output is the scores before that."""
    rows = outputs[0]
    return outputs[-1], rows[rows[:, 1] > 0.4]


def decode_fastestdet(outputs: list[Array]) -> tuple[Array, Array]:
    channels, side, _ = outputs[0][0].shape
    cells = outputs[0].reshape(channels, -1).T
    scores = cells[:, 0].clip(0) ** 0.6 * cells[:, 5:].max(1).clip(0) ** 0.4
    centers = (list_cells(side) + np.tanh(cells[:, 1:3])) / side
    halves = sigmoid(cells[:, 3:5]) / 2
    corners = np.hstack([centers - halves, centers + halves])
    return scores, suppress(scores, corners, 0.65, cells[:, 5:].argmax(1))


def decode_yolov8(outputs: list[Array]) -> tuple[Array, Array]:
    """A cell has 16 bins for the distance to each side of its box, and then its score."""
    scores, corners = [], []
    for output in outputs:
        channels, side, _ = output[0].shape
        cells = output.reshape(channels, -1).T
        bins = cells[:, :64].reshape(-1, 4, 16).astype(np.float64)
        reach = np.exp(log_softmax(bins)) @ np.arange(16)
        centers = list_cells(side) + 0.5
        scores.append(sigmoid(cells[:, 64]))
        corners.append(np.hstack([centers - reach[:, :2], centers + reach[:, 2:]]) / side)
    joined = np.concatenate(scores)
    return joined, suppress(joined, np.concatenate(corners), 0.45)


def find_regions(mask: Array) -> list[Array]:
    """Returns the corners of each connected region, by joining the runs of adjacent rows."""
    tops, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    runs = np.column_stack([edges[::2], tops[::2], edges[1::2], tops[::2] + 1])
    regions = np.arange(len(runs))
    for index, (left, top, right, _) in enumerate(runs):
        above = (runs[:, 3] == top) & (runs[:, 0] < right) & (runs[:, 2] > left)
        regions[np.isin(regions, regions[above])] = index
    members = (runs[regions == region] for region in np.unique(regions))
    return [np.concatenate([each[:, :2].min(0), each[:, 2:].max(0)]) for each in members]


def decode_ppocr(outputs: list[Array]) -> tuple[Array, Array]:
    """The model scores each pixel, and a line of text is a region with a high mean score."""
    scores = outputs[0][0, 0]
    rows = [
        [0, scores[top:bottom, left:right].mean(), left, top, right, bottom]
        for left, top, right, bottom in find_regions(scores > 0.3)
        if min(right - left, bottom - top) >= 3
    ]
    return scores, np.array([row for row in rows if row[1] > 0.6]).reshape(-1, 6)
