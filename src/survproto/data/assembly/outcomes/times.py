"""Reading follow-up in days, from durations in any unit or from dates."""

import re

import numpy as np
import pandas as pd

from survproto.data.assembly.names import unit_in
from survproto.data.assembly.outcomes.endpoints import OutcomeFormat, holds_dates
from survproto.data.assembly.patient_tables import Note, PatientTable
from survproto.data.cohort import DAYS_PER_YEAR
from survproto.errors import UserError, listed
from survproto.formats.dates import day_numbers
from survproto.formats.labels import column_key

DAYS_PER_UNIT = {"days": 1.0, "weeks": 7.0, "months": DAYS_PER_YEAR / 12, "years": DAYS_PER_YEAR}
_CODES_FOR_UNKNOWN = (999, 9999, 99999)  # These are gaps where they would be over 20 years.
_UNIT_IN_CELL = re.compile(r"(?i)(?<=\d) ?(day|week|month|year)s?$")
_LONGEST_YEARS = 100
_LONGEST_MEDIAN_YEARS = 30
_MIN_PATIENTS = 10  # Fewer times than this say nothing by their spread.


def read_days(
    table: PatientTable, columns: list[str], format: OutcomeFormat, scoring: bool, note: Note
) -> list[np.ndarray]:
    """Each of these columns in days, with NaN for gaps. Impossible times are refused."""
    stated = True
    if any(holds_dates(table, column) for column in columns):
        days = _since_start(table, columns, format, note)
    else:
        units = [_unit(table, column, format) for column in columns]
        days, stated = [], any(units)
        for column, unit in zip(columns, units, strict=True):
            unit = unit or next(filter(None, units), None)
            note(f"unit of {column}", unit or "days, since none is stated")
            factor = DAYS_PER_UNIT[unit or "days"]
            bare = table.without(column, _UNIT_IN_CELL)
            times = bare.numbers(column, whole=factor == 1, minus_inf=True)
            unknown = np.isin(times, _CODES_FOR_UNKNOWN) & (times * factor > 20 * DAYS_PER_YEAR)
            days.append(np.where(unknown, np.nan, times * factor))
    place = f"{table.name}, column {' or '.join(map(repr, columns))}"
    latest = np.where(table.patients == "", np.nan, np.fmax.reduce(days))
    _check_range(latest, table, place, stated, scoring)
    return days


def _since_start(
    table: PatientTable, columns: list[str], format: OutcomeFormat, note: Note
) -> list[np.ndarray]:
    if (start := format.start(table)) is None:
        raise UserError(
            f"{table.name}: {listed(map(repr, columns))} holds dates, and follow-up must be a "
            "duration. Name the date to count from, such as that of diagnosis, with "
            f"dataset.start_column. The table has {listed(table.cells.columns, 40)}."
        )
    note("dates counted from", start)
    texts = [table.text(column) for column in (start, *columns)]
    day_of = day_numbers(pd.concat(texts).dropna(), format.date_order, table.name)
    first, *ends = (text.map(day_of).to_numpy(float) for text in texts)
    return [end - first for end in ends]


def _unit(table: PatientTable, column: str, format: OutcomeFormat) -> str | None:
    """The unit that a column's name, its cells, a column beside it or the settings state."""
    stated = [column, *table.text(column).str.extract(_UNIT_IN_CELL)[0].dropna().unique()]
    stem = column_key(column).removesuffix(" time")
    for name in (f"{column} unit", f"{stem} unit", f"{column}u"):  # As in OS.unit and AVALU.
        if unit_column := table.find(name):
            stated += list(table.text(unit_column).dropna().unique())
    units = {unit for text in stated for unit in unit_in(text)}
    if format.time_unit:
        units.add(f"{format.time_unit.casefold().removesuffix('s')}s")
    if len(units) > 1 or not units <= DAYS_PER_UNIT.keys():
        raise UserError(
            f"{table.name}, column {column!r}: the time unit is given as {listed(sorted(units))}. "
            f"It must be just one of {listed(DAYS_PER_UNIT)}; see dataset.time_unit."
        )
    return next(iter(units), None)


def _check_range(
    days: np.ndarray, table: PatientTable, place: str, unit_stated: bool, scoring: bool
) -> None:
    known = days[days > 0]
    if not len(known):
        return
    longest, median = known.max(), np.median(known)
    remedy = "Give the time since diagnosis, check dataset.time_unit, and empty the unknown times."
    if longest > _LONGEST_YEARS * DAYS_PER_YEAR:
        raise UserError(
            f"{place}: the follow-up of {table.samples[np.nanargmax(days)]!r} is "
            f"{longest / DAYS_PER_YEAR:.0f} years. Are these dates, or in another unit? {remedy}"
        )
    many = len(known) >= _MIN_PATIENTS
    calendar_years = known.min() > 1950 and longest < 2100 and not (known % 1).any()
    if many and (calendar_years or median > _LONGEST_MEDIAN_YEARS * DAYS_PER_YEAR):
        raise UserError(
            f"{place}: times from {known.min():g} to {longest:g} days are no follow-up. Are these "
            f"dates, calendar years or ages, or in another unit? {remedy}"
        )
    if unit_stated or (scoring and not many):  # A few new patients may all have short times.
        return
    longest = max(known[~np.isin(known, _CODES_FOR_UNKNOWN)], default=longest)
    # Thirty years in months pass 365 too, but they have fractions and most lie far below it.
    like_months = many and longest < 600 and median < 150 and (known % 1 > 0).mean() > 0.5
    if longest < 365 or like_months:
        raise UserError(
            f"{place}: no unit is stated, and the longest follow-up is only {longest:g}. Set "
            "dataset.time_unit to days, weeks, months or years."
        )
