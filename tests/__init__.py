import core  # noqa: F401  Turns telemetry off before any test imports a library.
