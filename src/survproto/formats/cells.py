"""Reading a cell as a gap, or as a number with a decimal point or a decimal comma."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survproto.errors import UserError

_USUAL_GAPS = pa.array(["", "NA"])
_GAP = r"(?i)^(|#?n/?a|n\.a\.|nan|<na>|null|unknown|not reported|'?--|[-.?]|\[[a-z ]+\])$"
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"(?i)^[+-]?(((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[+-]?\d+)?|inf|infinity)$"
    for mark, group in _GROUPING.items()
}


def as_text(value: object) -> str:
    """A typed value as a text file would hold it: 7.0 is ``7``, and a gap is empty."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) is True else str(value).strip()


def tidy(cells: pa.Array) -> pa.Array:
    """Normalise Unicode and strip padding. The usual ways to write a gap become null."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.match_substring_regex(cells, _GAP), None, cells)


def is_word(cells: pa.Array) -> np.ndarray:
    """For tidy cells: 1 where no notation reads a number, 0 where one does, NaN for a gap."""
    number = pc.match_substring_regex(cells, "|".join(_NUMBER.values()))
    return pc.invert(number).cast(pa.float64()).to_numpy(zero_copy_only=False)


@dataclass
class Notation:
    """How a file writes numbers.

    Attributes:
        decimal: The decimal mark. If ``None``, the first cells that show it decide.
        semicolons: Whether fields end in semicolons, as they do where ``1.234`` is over a thousand.
        whole: Whether the numbers are usually whole, as days are, so that ``1.234`` is ambiguous.
    """

    decimal: str | None = None
    semicolons: bool = False
    whole: bool = False

    def parse(self, cells: pa.Array, place: Callable[[int], str]) -> np.ndarray:
        """Read text as float64, with NaN for gaps. ``place`` names a position in messages."""
        if self.decimal == "." or not (self.decimal or self.semicolons or self.whole):
            try:  # Nearly all files are plain, and the patterns below cost ten times as much.
                plain = pc.if_else(pc.is_in(cells, _USUAL_GAPS), None, cells)
                return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
            except pa.ArrowInvalid:
                pass
        cells = tidy(cells)
        mark = self.decimal or self._decide(cells, place)
        wrong = pc.index(pc.match_substring_regex(cells, _NUMBER[mark]), False).as_py()
        if wrong >= 0:
            raise UserError(
                f"{place(wrong)}: {cells[wrong].as_py()[:60]!r} is not a number with the decimal "
                f"mark {mark!r}. Correct the cell or empty it."
            )
        cells = pc.replace_substring_regex(cells, f"[{_GROUPING[mark]} ']", "")
        cells = pc.replace_substring(cells, mark, ".")
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _decide(self, cells: pa.Array, place: Callable[[int], str]) -> str:
        point, comma = (_count(cells, _NUMBER[mark]) for mark in ".,")
        if point != comma:
            self.decimal = "." if point > comma else ","
            return self.decimal
        grouped = r"^[+-]?\d+[.,]\d{3}$"
        n_grouped, has_comma = _count(cells, grouped), _count(cells, ",") > 0
        if not n_grouped or not (has_comma or self.semicolons or self.whole):
            return "."
        if self.semicolons and not self.whole and n_grouped == point:  # Three decimals throughout.
            return "," if has_comma else "."
        first = pc.index(pc.match_substring_regex(cells, grouped), True).as_py()
        raise UserError(
            f"{place(first)}: {cells[first].as_py()!r} may have decimals or thousands. "
            "Name the decimal mark: dataset.decimal=point or dataset.decimal=comma."
        )


def _count(cells: pa.Array, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
