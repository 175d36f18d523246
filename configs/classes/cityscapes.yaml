# Cityscapes, by the ids in `*_labelIds.png` (not the train ids).
version: 1
building: [11]
# wall, fence, guard rail, bridge, tunnel, pole, pole group, traffic light, traffic sign
structure: [12, 13, 14, 15, 16, 17, 18, 19, 20]
plant: [21] # vegetation
sidewalk: [8]
vehicle: [26, 27, 28, 29, 30, 31, 32, 33] # car to bicycle
road: [7, 9] # road, parking
background: [10, 22, 23] # rail track, terrain, sky
ignored: [0, 1, 2, 3, 4, 5, 6, 24, 25] # the void classes, person, rider
