"""Writing a run folder. Every file appears whole or not at all."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from survproto.runs import schema
from survproto.storage import write_csv, write_json, write_text


def write_config(config: Mapping[str, Any], folder: Path) -> None:
    """Record the run's settings."""
    write_text(yaml.safe_dump(dict(config), sort_keys=False), folder / schema.CONFIG)


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Write some of ``schema.TABLES``."""
    for name, table in tables.items():
        write_csv(table, folder / schema.table_file(name))


def finish(summary: Mapping[str, Any], folder: Path) -> None:
    """Write the summary, which marks the run as finished."""
    write_json(summary, folder / schema.SUMMARY)


def is_finished(folder: Path) -> bool:
    """Whether the folder holds a finished run."""
    return (folder / schema.SUMMARY).exists()
