# CamVid in SegNet's eleven classes.
version: 1
building: [1]
structure: [2, 6, 7] # pole, sign, fence
plant: [5] # tree
sidewalk: [4] # pavement
vehicle: [8] # car
road: [3]
background: [0] # sky
ignored: [9, 10, 11] # pedestrian, cyclist, void
