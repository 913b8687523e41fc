"""Which patients a run scored, and how their files were read. No patient is named."""

from collections.abc import Iterator

import pandas as pd

from survproto.report.document import Block, TableBlock
from survproto.report.text import count
from survproto.runs import schema
from survproto.runs.reading import Run

# The values of these facts can name patients or quote their cells, sometimes after a count.
_PRIVATE_FACTS = "dropped|unusable|read as gaps|categories new|not measurements"
_LEADING_COUNT = r"^(\d+)(?:$|:| patients?\b)"


def data(run: Run, patients: pd.DataFrame) -> Iterator[Block]:
    """The numbers of patients, events and folds, then the log of reading the files."""
    scored = f"{count(len(patients), 'patient')} with {count(patients['event'].sum(), 'event')}"
    n_repeats, n_folds = (run.folds.index.unique(level).size for level in ("repeat", "fold"))
    if run.protocol == "external":
        everyone = run.table("predictions")
        yield f"A saved model was validated on {scored}."
        if n_left_out := 0 if everyone is None else len(everyone) - len(patients):
            yield (
                f"The validation leaves out {count(n_left_out, 'patient')} whom the model was "
                "trained on or who have no outcome."
            )
    else:
        yield f"{scored} were scored in {count(n_repeats, 'repeat')} of {count(n_folds, 'fold')}."
    if n_repeats > 1:
        yield "Curves and Cox tables count each patient once, with the first repeat's prediction."
    if run.account.empty:
        return
    values, private = run.account["value"], run.account["fact"].str.contains(_PRIVATE_FACTS)
    counts = values.str.extract(_LEADING_COUNT, expand=False)
    withheld = f"see the run's own {schema.table_file('account')}"
    account = run.account.assign(value=values.mask(private, counts.mask(counts.isna(), withheld)))
    facts = account["fact"] + ": " + account["value"]
    shown = facts.groupby(account["subject"], sort=False).agg(" · ".join).reset_index()
    yield TableBlock(
        "account",
        "This is what was read, matched and dropped. Patients are counted here, never named.",
        account,
        shown.set_axis(["Subject", "Facts"], axis=1),
    )
