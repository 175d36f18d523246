"""Joining the predictions of an image's tiles, in the image's own coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bench.inference.tiling import Canvas, Span, Tile
from bench.records.prediction import Prediction

_SEAM = 8
"""Two tiles may place one person's centre this many pixels apart, on either side of a seam."""
_SAME_PERSON_IOU = 0.6


def stitch(canvas: Canvas, parts: Sequence[Prediction]) -> Prediction:
    """One prediction from one per tile: each place is answered for by exactly one tile."""
    first = parts[0]
    scale = np.divide(canvas.original, canvas.size)
    found: dict[str, Any] = {}
    for name in ("density", "class_map"):
        if getattr(first, name) is not None:
            found[name] = _stitch_maps(canvas, [getattr(p, name) for p in parts], first.stride)
            found["stride"] = tuple(scale * first.stride)
    if first.boxes is not None:
        boxes, found["scores"] = _stitch_boxes(canvas, parts)
        corners = (boxes.reshape(-1, 2) - canvas.offset) * scale
        found["boxes"] = corners.clip(0, canvas.original).reshape(-1, 4)
    if first.points is not None:
        found["points"] = (_stitch_points(canvas, parts) - canvas.offset) * scale
    if not found.keys() & {"density", "boxes", "points"} and first.count is not None:
        if len(parts) > 1 and _overlap(canvas):
            raise ValueError("bare counts cannot be joined across tiles: set tile=None or margin=0")
        found["count"] = sum(part.count or 0 for part in parts)
    return Prediction(**found)


def _overlap(canvas: Canvas) -> bool:
    return any(span[:2] != span[2:] for tile in canvas.tiles for span in tile)


def _stitch_maps(
    canvas: Canvas, maps: Sequence[NDArray[Any]], stride: tuple[float, float]
) -> NDArray[Any]:
    def core(span: Span, cell: float) -> slice:
        first, last = (span.core_start - span.start) / cell, (span.core_stop - span.start) / cell
        return slice(round(first), math.ceil(last - 1e-6))

    def image(axis: int) -> slice:
        start = canvas.offset[axis]
        return slice(
            round(start / stride[axis]),
            math.ceil((start + canvas.size[axis]) / stride[axis] - 1e-6),
        )

    cores = [
        grid[core(tile.y, stride[1]), core(tile.x, stride[0])]
        for tile, grid in zip(canvas.tiles, maps, strict=True)
    ]
    rows = [cores[i : i + canvas.columns] for i in range(0, len(cores), canvas.columns)]
    return np.block(rows)[image(1), image(0)]


def _depth_in_core(canvas: Canvas, tile: Tile, points: NDArray[Any]) -> NDArray[Any]:
    """How far each point lies inside the tile's seams; negative outside."""
    last = canvas.tiles[-1]
    depth = np.full(len(points), np.inf)
    for axis, span in enumerate(tile):
        along = points[:, axis]
        if span.core_start > 0:
            depth = np.minimum(depth, along - span.core_start)
        if span.core_stop < last[axis].core_stop:
            depth = np.minimum(depth, np.nextafter(span.core_stop, 0) - along)
    return depth


def _stitch_points(canvas: Canvas, parts: Sequence[Prediction]) -> NDArray[Any]:
    kept = []
    for tile, part in zip(canvas.tiles, parts, strict=True):
        points = np.asarray(part.points) + np.array([tile.x.start, tile.y.start])
        inside = ((points >= canvas.offset) & (points <= np.add(canvas.offset, canvas.size))).all(1)
        kept.append(points[inside & (_depth_in_core(canvas, tile, points) >= 0)])
    return np.concatenate(kept)


def _stitch_boxes(canvas: Canvas, parts: Sequence[Prediction]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Boxes by their centres; near a seam both tiles speak, and NMS settles it."""
    shifted, depths = [], []
    for tile, part in zip(canvas.tiles, parts, strict=True):
        boxes = np.asarray(part.boxes) + np.array([tile.x.start, tile.y.start] * 2, np.float32)
        shifted.append(boxes)
        depths.append(_depth_in_core(canvas, tile, (boxes[:, :2] + boxes[:, 2:]) / 2))
    boxes, depth = np.concatenate(shifted), np.concatenate(depths)
    scores = np.concatenate([np.asarray(part.scores) for part in parts])
    corners = boxes.reshape(-1, 2, 2)
    visible = corners.clip(canvas.offset, np.add(canvas.offset, canvas.size))
    shown, whole = np.diff(visible, axis=1)[:, 0], np.diff(corners, axis=1)[:, 0]
    keep = (depth >= -_SEAM) & ((shown > whole / 4).all(1) | (not canvas.drops_slivers))
    contested = np.flatnonzero(keep & (depth < 2 * _SEAM))
    if len(contested):
        from torchvision.ops import nms

        rivals = torch.from_numpy(boxes[contested]), torch.from_numpy(scores[contested])
        keep[contested] = False
        keep[contested[nms(*rivals, _SAME_PERSON_IOU).numpy()]] = True
    return boxes[keep], scores[keep]
