"""The papers' figures, for a run on the very data that they were measured on."""

from bench.config import read_yaml
from bench.data.sample import Dataset
from bench.files import config_path
from bench.records.results import Published


def published_figures(dataset: Dataset, split: str, images: int) -> dict[str, Published]:
    """By adapter; empty unless the whole test split of a published dataset was scored."""
    known = read_yaml(config_path("published.yaml")).get(dataset.name)
    if known is None or dataset.generated or split not in known["splits"]:
        return {}
    if split not in dataset.splits or len(dataset.splits[split]) != images:
        return {}
    return {adapter: Published(**figures) for adapter, figures in known["models"].items()}
