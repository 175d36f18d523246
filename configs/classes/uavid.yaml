# UAVid, by colour. It has no sidewalk class: its clutter holds them.
version: 1
building: [[128, 0, 0]]
plant: [[0, 128, 0], [128, 128, 0]] # tree, low vegetation
vehicle: [[64, 0, 128], [192, 0, 192]] # moving car, static car
road: [[128, 64, 128]]
background: [[0, 0, 0]] # clutter
ignored: [[64, 64, 0]] # human
