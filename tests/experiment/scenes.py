"""Small inputs for tests of the pipeline and the commands."""

import numpy as np

import phenomot


def walkers(seed=0, objects=4, frames=12):
    """Well-spaced boxes that drift a little, with their true identities."""
    rng = np.random.default_rng(seed)
    homes = np.column_stack([np.arange(objects) % 8, np.arange(objects) // 8]) * 120.0 + 60
    paths = homes + np.cumsum(rng.normal(0, 1.0, (frames, objects, 2)), axis=0)
    sizes = rng.normal(30, 0.5, (frames, objects, 2))
    return phenomot.Detections.from_xywh(
        np.repeat(np.arange(1, frames + 1), objects),
        np.concatenate([paths, sizes], axis=2).reshape(-1, 4).round(2),
        scores=np.full(frames * objects, 0.9),
        tracks=np.tile(np.arange(1, objects + 1), frames),
    )


def save(path, **scene):
    phenomot.write(walkers(**scene), path)
    return path


def experiment(folder, count=4, **scene):
    for seed in range(count):
        save(folder / f"plant{seed}.txt", seed=seed, **scene)
    return folder


def contents(out):
    """Every result file under a folder, by its relative path."""
    names = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {
        str(name): (out / name).read_bytes()
        for name in names
        if not any(part.startswith(".") or part == "cache" for part in name.parts)
    }


def states(summary):
    return {outcome.name: outcome.state for outcome in summary.outcomes}
