"""From scored candidate boxes to a detector's prediction."""

from torch import Tensor
from torchvision.ops import nms

from bench.records.prediction import Prediction

LOWEST_SCORE = 0.01
"""Boxes are kept from this score, far below those that count, for the precision-recall curve."""


def detections(boxes: Tensor, scores: Tensor, overlap: float) -> Prediction:
    """One image's candidates after NMS at the IoU `overlap`, however many remain."""
    # A score that is not a number stays, so that a diverged network is an error, not a count of 0.
    likely = ~(scores < LOWEST_SCORE)
    boxes, scores = boxes[likely].float(), scores[likely].float()
    kept = nms(boxes, scores, overlap)
    return Prediction(boxes=boxes[kept].numpy(force=True), scores=scores[kept].numpy(force=True))
