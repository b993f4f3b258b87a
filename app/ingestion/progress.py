"""Counting what became of the files in folders."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field


class Trouble(BaseModel):
    name: str
    reason: str


class Progress(BaseModel):
    """A count of the files in folders, as far as indexing has come."""

    active: bool = False
    found: int = Field(default=0, description="New or changed files to index.")
    added: int = 0
    duplicate: int = 0
    failed: int = 0
    updated: int = Field(default=0, description="Files of which only the sidecars changed.")
    unchanged: int = 0
    removed: int = Field(default=0, description="Pictures that went missing.")
    skipped: int = 0
    skipped_because: dict[str, int] = {}
    failures: list[Trouble] = []
    warnings: list[Trouble] = []
    missing_folders: list[str] = Field(default=[], description="Watched, and not there now.")


@dataclass
class Tally:
    """Written by one thread. A trouble is kept by its path, for as long as it lasts."""

    found: int = 0
    added: int = 0
    duplicate: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    failures: dict[Path, Trouble] = field(default_factory=dict)
    warnings: dict[Path, Trouble] = field(default_factory=dict)

    @property
    def done(self) -> int:
        return self.added + self.duplicate + len(self.failures)

    def skip(self, reason: str) -> None:
        self.skipped[reason] += 1

    def fail(self, path: Path, name: str, reason: str) -> None:
        if os.path.lexists(path):
            self.found -= path in self.failures
            self.failures[path] = Trouble(name=name, reason=reason)
        else:
            self.found -= 1  # It moved on before its turn came.

    def warn(self, path: Path, name: str, *reasons: str | None) -> None:
        if any(reasons):
            self.warnings[path] = Trouble(name=name, reason="; ".join(filter(None, reasons)))

    def forget(self, starts: list[Path]) -> None:
        """These paths, and all below them, are about to be looked at again."""
        places = set(starts)

        def elsewhere(troubles: dict[Path, Trouble]) -> dict[Path, Trouble]:
            return {p: each for p, each in troubles.items() if places.isdisjoint([p, *p.parents])}

        failures = elsewhere(self.failures)
        self.found -= len(self.failures) - len(failures)
        self.failures, self.warnings = failures, elsewhere(self.warnings)

    def progress(self, troubles: int | None = None) -> Progress:
        """With at most so many failures, and as many warnings."""
        skipped = dict(self.skipped)
        return Progress(
            found=self.found,
            added=self.added,
            duplicate=self.duplicate,
            failed=len(self.failures),
            updated=self.updated,
            unchanged=self.unchanged,
            removed=self.removed,
            skipped=sum(skipped.values()),
            skipped_because=skipped,
            failures=list(self.failures.values())[:troubles],
            warnings=list(self.warnings.values())[:troubles],
        )
