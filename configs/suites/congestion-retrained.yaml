description: Each counter trained and scored on the low, medium and high subsets by count.
study: congestion-retrained
models: [faster-rcnn, yolov3, yolov3-single, mcnn, csrnet, can]
