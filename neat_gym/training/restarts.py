"""Noticing when fitness leads away from a task's test, as it can where it is only a proxy."""

from dataclasses import dataclass

PATIENCE_WITH_NO_PASSES = 6
"""While no trial has ever been passed, the test says little, so the search gets longer."""


@dataclass
class RestartPolicy:
    """Follows the progress in a task's test, and tells the loop when to start the search over."""

    best_progress: float = 0.0
    waited: int = 0
    patience: int = 40
    """Generations. It grows each time, so a task that is merely slow gets its time in the end."""

    def wants_restart(self, progress: float) -> bool:
        """Take note of one more generation."""
        if progress > self.best_progress:
            self.best_progress = progress
            self.waited = 0
            return False
        if self.waited < self.patience * (1 if self.best_progress else PATIENCE_WITH_NO_PASSES):
            self.waited += 1
            return False
        self.best_progress = 0.0
        self.waited = 0
        self.patience = self.patience * 4 // 3
        return True
