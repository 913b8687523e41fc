"""How a run's files were read. No patient is named."""

from collections.abc import Iterator

from survproto.report.document import Block, TableBlock
from survproto.runs import schema
from survproto.runs.reading import Run

# The values of these facts can name patients or quote their cells, sometimes after a count.
_PRIVATE_FACTS = "dropped|unusable|read as gaps|categories new|not measurements"
_LEADING_COUNT = r"^(\d+)(?:$|:| patients?\b)"


def reading_log(run: Run) -> Iterator[Block]:
    """What was read, matched and dropped."""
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
