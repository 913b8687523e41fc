"""From an outcome table to one time in days and one event per patient."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from survproto.data.assembly.patient_tables import Note, PatientTable, collapse, row_keys
from survproto.data.cohort import DAYS_PER_YEAR
from survproto.data.ids import Owners, sample_rank
from survproto.errors import UserError, listed
from survproto.formats.cells import as_text
from survproto.formats.labels import column_key

log = logging.getLogger(__name__)

_DAYS = {"days": 1.0, "weeks": 7.0, "months": DAYS_PER_YEAR / 12, "years": DAYS_PER_YEAR}
_UNIT = re.compile(r"\b(?:in )?(day|week|month|year)s?\b")
# Column keys, in order of preference. A time may have its unit in its name as well.
_OS_TIMES = ("os time", "overall survival", "os")
_OS_EVENTS = ("os status", "os event", "os ind", "overall survival status", "os")
_TIMES = ("time", "times", "survival time", "survival times", "survival", "futime", "duration")
_EVENTS = ("event", "status", "event observed", "death", "dead", "fustat", "vital status")
_DEATH = ("death days to", "days to death")
_LAST_CONTACT = ("last contact days to", "days to last followup", "days to last follow up")
OUTCOME_COLUMNS = (*_OS_TIMES, *_OS_EVENTS, *_TIMES, *_EVENTS, *_DEATH, *_LAST_CONTACT, "os months")
_STATUS = {
    **dict.fromkeys(["1", "true", "yes", "dead", "deceased", "died", "death", "event"], 1.0),
    **dict.fromkeys(["0", "false", "no", "alive", "living", "censored"], 0.0),
}


@dataclass(frozen=True)
class OutcomeFormat:
    """How a table records outcomes. What is ``None`` is found from the usual names.

    Attributes:
        time_column: The follow-up; or two columns, the time of death and that of last contact.
        event_column: The status.
        time_unit: ``days``, ``weeks``, ``months`` or ``years``.
        event_coding: For each status, 1 if it is the event and 0 if it is censoring.
    """

    time_column: str | Sequence[str] | None = None
    event_column: str | None = None
    time_unit: str | None = None
    event_coding: Mapping[object, object] | None = None

    def columns(self, table: PatientTable) -> tuple[list[str], str] | None:
        """The time columns and the event column, or ``None`` if the table lacks them."""
        named = [self.time_column] if isinstance(self.time_column, str) else self.time_column
        plain = (_TIMES, _EVENTS)
        families = [(_TIMES[:1], _EVENTS[:1]), (_OS_TIMES, _OS_EVENTS), plain, (_OS_TIMES, _EVENTS)]
        for time_keys, event_keys in [*families, ((), _EVENTS[::-1])]:
            if named:
                times = [table.find(name) for name in named]
            elif time_keys:
                times = [_first(table, time_keys)]
            else:
                times = [_first(table, _DEATH), _first(table, _LAST_CONTACT)]
            events = map(table.find, [self.event_column] if self.event_column else event_keys)
            event = next((name for name in events if name and name not in times), None)
            if event and all(times):
                return [name for name in times if name], event
        return None


def outcome_settings(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """Those settings of a ``dataset`` config that are given and belong to ``OutcomeFormat``."""
    return {f.name: dataset[f.name] for f in fields(OutcomeFormat) if dataset.get(f.name)}


def read_outcomes(
    table: PatientTable, format: OutcomeFormat, owners: Owners, note: Note
) -> pd.DataFrame:
    """By patient key: ``id``, ``time`` in days (NaN if unusable) and ``event``."""
    if bool(format.time_column) != bool(format.event_column):
        # Another endpoint's time with the status of overall survival would pass unnoticed.
        named = format.time_column or format.event_column or ""
        if re.search(r"(?i)(pf|df|ds|rf|ef)[si](?![a-z])|progress|recur|relapse|free", str(named)):
            raise UserError(f"{named} needs both dataset.time_column and dataset.event_column.")
    found = format.columns(table)
    if found is None or len(found[0]) > 2:
        raise UserError(
            f"{table.name}: found no time and status among {listed(table.cells.columns, 40)}. "
            "Name them with dataset.time_column and dataset.event_column."
        )
    times, status = found
    note("columns", f"time in {' or '.join(times)}; status in {status}")
    event = _events(table, status, format.event_coding, note)
    days = [_days(table, name, format, note) for name in times]
    time = np.where(event == 1, days[0], days[-1])

    keys = row_keys(table, owners)
    outcomes = collapse(pd.DataFrame({"time": time, "status": event}, keys), table)
    spellings = sorted(zip(table.patients, keys, strict=True), key=lambda x: (sample_rank(x[0]), x))
    outcomes["id"] = pd.Series({key: id for id, key in reversed(spellings)}, dtype=object)
    note("read", f"{len(keys)} rows of {len(outcomes)} patients")
    if n_unnamed := (keys == "").sum():
        note("dropped: rows without an id", n_unnamed)
    no_time, no_status = outcomes["time"].isna(), outcomes["status"].isna()
    faults = {
        "neither time nor status": no_time & no_status,
        "status without time": no_time & ~no_status,
        "time without status": no_status & ~no_time,
        "negative time": (outcomes["time"] < 0) & ~no_status,
    }
    for fault, rows in faults.items():
        if rows.any():
            note(f"unusable: {fault}", f"{rows.sum()}: {', '.join(outcomes['id'][rows])}")
    usable = (outcomes["time"] >= 0) & ~no_status
    return outcomes[["id"]].assign(
        time=outcomes["time"].where(usable) + 0.0, event=usable & (outcomes["status"] == 1)
    )


def _first(table: PatientTable, keys: Sequence[str]) -> str | None:
    """The first column that has one of these keys, with or without a unit."""
    for key in keys:
        for name in sorted(table.cells.columns, key=column_key):
            spellings = column_key(name), column_key(_UNIT.sub("", column_key(name)))
            if key in spellings and not (spellings[0] == "os" and _is_status(table, name)):
                return name
    return None


def _is_status(table: PatientTable, column: str) -> bool:
    """``OS`` is the status in Xena's tables and the time in others."""
    return all(_status_key(value) in _STATUS for value in table.text(column).dropna())


def _status_key(value: object) -> str:
    return re.sub(r"(?<=\d)[.,]0*(e\+?0+)?$|\.$", "", as_text(value).casefold())


def _events(
    table: PatientTable, column: str, coding: Mapping[object, object] | None, note: Note
) -> np.ndarray:
    text = table.text(column)
    if coding:
        known = {_status_key(key): _STATUS.get(_status_key(to)) for key, to in coding.items()}
        meanings = {value: known.get(_status_key(value)) for value in text.dropna().unique()}
    else:
        meanings = {value: _usual_meaning(value, column) for value in text.dropna().unique()}
    if unknown := sorted(value for value, meaning in meanings.items() if meaning is None):
        raise UserError(
            f"{table.name}, column {column!r}: the status {listed(map(repr, unknown))} (first in "
            f"row {table.samples[text.isin(unknown).argmax()]!r}) could mean the event or not. "
            "Map every status to 1 for the event or 0, as in dataset.event_coding='{1:0,2:1}'."
        )
    for label, meaning in (("event", 1), ("censored", 0)):
        values = sorted(value for value in meanings if meanings[value] == meaning)
        note(f"status read as {label}", listed(values, 10))
    return text.map(meanings).to_numpy(float)


def _usual_meaning(value: str, column: str) -> float | None:
    key = _status_key(value)
    if "censor" in column.casefold() and key in ("0", "1", "true", "false", "yes", "no"):
        return None  # Such columns are coded both ways round.
    code, _, word = key.partition(":")  # cBioPortal writes 1:DECEASED and 0:DiseaseFree.
    return _STATUS.get(word.strip(), _STATUS.get(code.strip()))


def _days(table: PatientTable, column: str, format: OutcomeFormat, note: Note) -> np.ndarray:
    stated = [column]
    for name in (f"{column} unit", f"{column_key(column).removesuffix(' time')} unit"):
        if unit_column := table.find(name):  # Xena has OS.unit beside OS.time.
            stated += list(table.text(unit_column).dropna().unique())
    units = {f"{unit}s" for text in stated for unit in _UNIT.findall(column_key(text))}
    if format.time_unit:
        units.add(f"{format.time_unit.casefold().removesuffix('s')}s")
    if len(units) > 1 or not units <= _DAYS.keys():
        raise UserError(
            f"{table.name}, column {column!r}: the time unit is given as {listed(sorted(units))}. "
            f"It must be just one of {listed(_DAYS)}; see dataset.time_unit."
        )
    note(f"unit of {column}", next(iter(units), "days, since none is stated"))
    days = _DAYS[next(iter(units), "days")]
    times = table.numbers(column, whole=days == 1) * days
    if not units and 0 < (longest := np.nan_to_num(times).max(initial=0)) < 365:
        log.warning(
            f"{table.name}: the longest follow-up is {longest:g}, read as days. "
            "If these are months or years, set dataset.time_unit."
        )
    return times
