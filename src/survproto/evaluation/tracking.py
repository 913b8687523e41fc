"""One Weights & Biases run per fold. Only settings, losses and metrics are logged."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from survproto.errors import UserError
from survproto.runs import schema
from survproto.storage import write_text

Row = Mapping[str, Any]


@dataclass(frozen=True)
class WandbSettings:
    """Where to log.

    Attributes:
        mode: ``offline`` writes to the run folder, ``online`` also uploads, or ``disabled``.
        project: The W&B project.
        entity: The W&B team, or ``None`` for the account's default.
    """

    mode: Any = "offline"
    project: str = "survproto"
    entity: str | None = None

    def __post_init__(self) -> None:
        if self.mode not in {"offline", "online", "disabled"}:
            raise UserError(f"wandb.mode is offline, online or disabled, not {self.mode!r}.")


@dataclass(frozen=True)
class Tracker:
    """Logs the folds of one run, and remembers in its folder which of them W&B has received.

    Attributes:
        settings: Where to log.
        config: The settings that decide the run's results.
        dataset: The cohort's name.
        folder: The run folder.
    """

    settings: WandbSettings
    config: Mapping[str, Any]
    dataset: str
    folder: Path

    @property
    def live(self) -> bool:
        """Whether a fold is logged while it trains. Offline, nobody could watch that."""
        return self.settings.mode == "online"

    def log_in(self) -> None:
        """Check the account, so that a failure shows before any training."""
        if self.live:
            with self._wandb() as wandb:
                if not wandb.login(force=True, verify=True):
                    raise wandb.Error("nobody is logged in")

    def lacks(self, repeat: int, fold: int) -> bool:
        """Whether the fold has yet to be logged."""
        return self.settings.mode != "disabled" and not self._receipt(repeat, fold).exists()

    def replay(self, repeat: int, fold: int, history: Iterable[Row], metrics: Row) -> None:
        """Log a finished fold, unless W&B already has it."""
        if self.lacks(repeat, fold):
            with self.open(repeat, fold) as log:
                for row in (*history, metrics_row(metrics)):
                    log(row)

    @contextmanager
    def open(self, repeat: int, fold: int) -> Iterator[Callable[[Row], None]]:
        """Start a fold's W&B run, and yield the function that logs a row to it."""
        config = self.config
        with self._wandb() as wandb:
            run = wandb.init(
                mode=self.settings.mode,
                project=self.settings.project,
                entity=self.settings.entity,
                dir=self.folder,
                group=f"{config['name']}/{self.dataset}",
                job_type=config["protocol"] + " (optimistic)" * (config["protocol"] == "paper"),
                name=f"repeat {repeat} fold {fold}",
                config={**config, "cohort": self.dataset, "repeat": repeat, "fold": fold},
                reinit="create_new",
                settings=wandb.Settings(
                    silent=True,
                    console="off",  # Messages may quote patient ids.
                    save_code=False,
                    disable_git=True,
                    x_disable_meta=True,
                    x_disable_stats=True,
                    x_disable_machine_info=True,
                    x_save_requirements=False,
                ),
            )
        exit_code = 1
        try:  # As a context manager, the run would print a traceback on Ctrl-C.
            yield lambda row: run.log(dict(row), step=row.get("epoch"))
            exit_code = 0
        finally:
            run.finish(exit_code)
        write_text("", self._receipt(repeat, fold))

    def _receipt(self, repeat: int, fold: int) -> Path:
        return self.folder / schema.LOGGED_FOLDS / f"{self.settings.mode}-{repeat}-{fold}"

    @contextmanager
    def _wandb(self) -> Iterator[Any]:
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # W&B reads it at import, and in its service.
        import wandb

        try:
            yield wandb
        except wandb.Error as error:
            raise UserError(
                f"W&B cannot start with wandb.mode={self.settings.mode}: {error}. "
                "Run `wandb login`, or choose another wandb.mode."
            ) from error


def metrics_row(metrics: Row) -> dict[str, float]:
    """A fold's defined metrics, under the names that W&B shows."""
    return {f"test/{name}": value for name, value in metrics.items() if value is not None}
