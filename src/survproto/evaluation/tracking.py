"""One Weights & Biases run per fold. Only settings, losses and metrics are logged."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from survproto.errors import UserError
from survproto.evaluation.results import FoldResult


@dataclass(frozen=True)
class Tracker:
    """Where to log.

    Attributes:
        mode: ``offline`` writes to the run folder, ``online`` also uploads; or ``disabled``.
        project: The W&B project.
        entity: The W&B team, or ``None`` for the account's default.
    """

    mode: Any = "offline"
    project: str = "survproto"
    entity: str | None = None

    def __post_init__(self) -> None:
        if self.mode not in {"offline", "online", "disabled"}:
            raise UserError(f"wandb.mode is offline, online or disabled, not {self.mode!r}.")

    def log(self, fold: FoldResult, config: Mapping[str, Any], dataset: str, folder: Path) -> None:
        """Log a finished fold: its history by epoch, and its metrics as ``test/<metric>``."""
        if self.mode == "disabled":
            return
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # read at import, and by W&B's own process
        import wandb

        repeat, number = fold.facts["repeat"], fold.facts["fold"]
        protocol = "paper (optimistic)" if config["protocol"] == "paper" else config["protocol"]
        settings = wandb.Settings(
            silent=True,
            console="off",  # messages may quote patient ids
            save_code=False,
            disable_git=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_disable_machine_info=True,
            x_save_requirements=False,
        )
        try:
            run = wandb.init(
                mode=self.mode,
                project=self.project,
                entity=self.entity,
                dir=folder,
                group=f"{config['name']}/{dataset}",
                job_type=protocol,
                name=f"repeat {repeat} fold {number}",
                config={**config, "cohort": dataset, "repeat": repeat, "fold": number},
                settings=settings,
                reinit="create_new",
            )
        except wandb.Error as error:
            raise UserError(f"W&B cannot start with wandb.mode={self.mode}: {error}") from error
        try:  # as a context manager, the run would print a traceback on Ctrl-C
            if "history" in fold.tables:
                for row in (
                    fold.tables["history"].drop(columns=["repeat", "fold"]).to_dict("records")
                ):
                    run.log(row, step=row["epoch"])
            run.log({f"test/{k}": value for k, value in fold.metrics.items() if value is not None})
        finally:
            run.finish()
