# Csönde, Sekimoto and Kashiyama, "Crowd Counting with Semantic Scene Segmentation in Helicopter
# Footage", section 4.5. The paper does not give the number of epochs.
optimizer: adam
learning_rate: 1.0e-4
momentum: 0.95
schedule: halving
epochs: 120
validations: 120
batch_size: 12
crop: null
flip: true

overrides:
  - models: [deeplabv3]
    set: {batch_size: 8, pretrained: false}
  # The congestion paper trained its detectors from scratch.
  - models: [faster-rcnn]
    set: {batch_size: 2, pretrained: false}
  - models: [yolov3, yolov3-single]
    set:
      pretrained: false
      loss: {variant: original}
