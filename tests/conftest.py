from hypothesis import HealthCheck, settings

# Seeded and quick. No deadline, because the first call of a kernel compiles it.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# Workers are handed one file at a time. The slow ones go first, so that both end together.
_SLOW_FIRST = ("training", "regression", "vision", "cli", "review", "experiment", "report")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files of many quick tests


def pytest_collection_modifyitems(items):
    rank = {folder: place for place, folder in enumerate(_SLOW_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))
