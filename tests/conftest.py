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
