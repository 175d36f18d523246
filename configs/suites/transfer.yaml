description: Each counter trained on each of several datasets, scored on one.
study: transfer
models: [faster-rcnn, yolov3, yolov3-single, mcnn, csrnet, can]
