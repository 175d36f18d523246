"""One module per format. Each has `find(path, reading)`, which is empty for other layouts."""

FORMATS = {
    "shanghaitech": "shanghaitech",
    "coco": "coco",
    "masks": "mask_folders",
}
"""Each format's module, in the order in which layouts are tried."""
