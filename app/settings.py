"""Where a collection lives and how it is run."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    data: Path
    database: str | None = None
    storage: str | None = None
    models: Path | None = None
    features: str | None = None
    descriptor: Path | None = None
    regions: int | None = None
    exclude: tuple[str, ...] = ()
    ray: str | None = None
    shards: int = 2
    replicas: int = 1

    @property
    def snapshot(self) -> Path:
        return self.data / "index.snapshot"
