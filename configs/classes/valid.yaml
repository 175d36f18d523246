# How far each class is a place for pedestrians, from 0 to 1. Masking multiplies density by it.
building: 0
structure: 0
plant: 0
sidewalk: 1
vehicle: 0
road: 1
background: 1
