"""The embedded dataset, rendered into the cache on demand, and other frames on request."""

from functools import partial
from pathlib import Path

from filelock import FileLock

from bench.data.sample import Dataset, Sample, Splits
from bench.data.scenes.frame import SIZE, check_request
from bench.data.scenes.splits import SPLITS, plan, plan_split
from bench.data.scenes.store import is_intact, read_frames, write_frames
from bench.errors import BenchError
from bench.files import cache_dir, digest, file_hash


def embedded_dataset() -> Dataset:
    """The generated scenes. A split is rendered when it is first asked for, and then kept."""
    source = digest({path.name: file_hash(path) for path in Path(__file__).parent.glob("*.py")})
    root = cache_dir() / "scenes" / source[:16]
    splits = Splits({split: partial(_cached_split, root, split) for split in SPLITS})
    return Dataset(name="generated scenes", splits=splits, format="generated", generated=True)


def _cached_split(root: Path, split: str) -> list[Sample]:
    folder = root / split
    if not is_intact(folder):
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / f"{split}.lock"):
                # Another process may have rendered it while this one waited.
                if not is_intact(folder):
                    write_frames(folder, plan_split(split), SIZE, f"Rendering the {split} scenes")
        except OSError as error:
            raise BenchError(
                f"{folder}: cannot keep the generated scenes here ({error.strerror}). "
                "Set BENCH_CACHE to a writable folder with free space."
            ) from None
    return read_frames(folder, split)


def write_scenes(
    folder: str | Path,
    scenes: int = 10,
    frames_per_scene: int = 3,
    *,
    size: tuple[int, int] = SIZE,
    seed: int = 1,
) -> list[Sample]:
    """Render scenes into a new or empty folder, and return their samples.

    Seed 0 gives the embedded dataset's training places, so the default is another.
    """
    folder = Path(folder)
    check_request(size, seed, scenes, frames_per_scene)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BenchError(f"{folder}: is not empty. Give a new or empty folder.")
        write_frames(folder, plan(range(scenes), frames_per_scene, seed), size, "Rendering scenes")
    except OSError as error:
        raise BenchError(
            f"{folder}: cannot write scenes here ({error.strerror}). Give a writable folder."
        ) from None
    return read_frames(folder, "all")
