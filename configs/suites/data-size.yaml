description: Accuracy against the number of training images and people.
study: data-size
models: [faster-rcnn, csrnet]
shares: [0.03, 0.1, 0.3, 1.0]
