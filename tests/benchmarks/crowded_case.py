"""Write the case on which `bench score` is timed: 40 true and 120 predicted boxes an image.

python tests/benchmarks/crowded_case.py FOLDER IMAGES
bench score --data FOLDER/labels.json --predictions FOLDER/predictions.json --out FOLDER/run
"""

import json
import sys
from pathlib import Path

import numpy as np

SIZE = (1920, 1080)
PEOPLE, GUESSES = 40, 3


def write_case(folder, images):
    """Clusters of people, of many sizes; each person gets a good, a fair and a poor box."""
    random = np.random.default_rng(0)
    shares = random.gamma(2, size=images)
    truth, found = [], []
    for image, people in enumerate(random.multinomial(PEOPLE * images, shares / shares.sum())):
        centre = random.uniform(0.3, 0.7, 2) * SIZE
        places = random.normal(centre, random.uniform(20, 200), (people, 2))
        places = places.clip(0, np.subtract(SIZE, 60))
        boxes = np.hstack([places, random.uniform((10, 20), (25, 50), (people, 2))])
        row = {"image_id": image, "category_id": 1}
        for box in boxes.round(2).tolist():
            truth.append({**row, "id": len(truth) + 1, "bbox": box, "area": box[2] * box[3]})
        for guess in range(GUESSES):
            moved = np.abs(boxes + random.normal(0, 1 + 3 * guess, boxes.shape)).round(2)
            scores = random.beta(6 - 2.5 * guess, 2 + 2 * guess, people).round(5)
            pairs = zip(moved.tolist(), scores.tolist(), strict=True)
            found += [{**row, "bbox": box, "score": score} for box, score in pairs]
    labels = {
        "images": [
            {"id": i, "file_name": f"frame_{i}.jpg", "width": SIZE[0], "height": SIZE[1]}
            for i in range(images)
        ],
        "annotations": [{**annotation, "iscrowd": 0} for annotation in truth],
        "categories": [{"id": 1, "name": "person"}],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "labels.json").write_text(json.dumps(labels))
    (folder / "predictions.json").write_text(json.dumps(found))


if __name__ == "__main__":
    write_case(Path(sys.argv[1]), int(sys.argv[2]))
