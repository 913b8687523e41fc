"""W&B dashboards for ablations and sweeps of K."""

import os
from typing import Any

from survproto.errors import UserError

K = "model.objectives.prototypes.k"
SCORES = ("test/c_index", "test/paper_auc", "test/uno_c", "test/td_auc", "test/brier")
LOSSES = (
    "total",
    "cox",
    "reconstruction",
    "sample_contrast",
    "prototypes",
    "intra_view",
    "inter_view",
)


def workspaces(entity: str, project: str) -> list[Any]:
    """Both dashboards, built without the server. They show held-out runs only."""
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    try:
        import wandb_workspaces.reports.v2 as panels
        import wandb_workspaces.workspaces as ws
    except ImportError as error:
        raise UserError(
            'Dashboards need an extra: in the clone, pip install ".[dashboard]"'
        ) from error

    def dashboard(name: str, varied: str, more: list[Any]) -> Any:
        bars = [
            panels.BarPlot(title=score, metrics=[score], groupby_aggfunc="mean") for score in SCORES
        ]
        curves = [panels.LinePlot(title=f"loss/{n}", x="epoch", y=[f"loss/{n}"]) for n in LOSSES]
        return ws.Workspace(
            entity=entity,
            project=project,
            name=name,
            sections=[
                ws.Section(name="Held-out folds", panels=[*bars, *more], is_open=True),
                ws.Section(name="Training", panels=[*curves], is_open=True),
            ],
            runset_settings=ws.RunsetSettings(
                filters=ws.And(ws.Config("protocol") == "heldout"),
                groupby=[ws.Config("cohort"), ws.Config(varied)],
            ),
        )

    by_k = panels.ScatterPlot(
        title="Each fold by K (choose K with `compare`, not from these test scores)",
        x=panels.Config(K),
        y=panels.SummaryMetric(SCORES[0]),
    )
    return [dashboard("Ablations", "name", []), dashboard("Number of prototypes", K, [by_k])]


def publish(entity: str, project: str) -> list[str]:
    """Save the dashboards to the logged-in account's project, and return their addresses."""
    dashboards = workspaces(entity, project)
    import wandb

    try:
        return [dashboard.save().url for dashboard in dashboards]
    except wandb.Error as error:
        raise UserError(f"W&B did not take the dashboards: {error}") from error
