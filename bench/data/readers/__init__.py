"""One module per format. Each has `find(path, reading)`, which is empty for other layouts."""

FORMATS = {
    "scenes": "scenes",
    "shanghaitech": "shanghaitech",
    "ucf": "ucf",
    "mall": "mall",
    "nwpu": "nwpu",
    "labelme": "labelme",
    "coco": "coco",
    "cvat": "cvat",
    "voc": "voc",
    "jhu": "jhu",
    "visdrone": "visdrone",
    "yolo": "yolo",
    "hawkeye": "hawkeye",
    "csv": "csv_table",
    "masks": "mask_folders",
}
"""Each format's module, in the order in which layouts are tried: the more telling first."""
