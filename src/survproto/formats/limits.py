"""How large an input may be. A 935,000-probe methylation array of 2,000 samples is within them."""

from pathlib import Path

from survproto.errors import UserError

MATRIX_CELLS = 2_000_000_000
TABLE_CELLS = 20_000_000
ROWS_OR_COLUMNS = 5_000_000
LINE_CHARACTERS = 64_000_000
FREE_UNPACKED_BYTES = 256_000_000
COMPRESSION_RATIO = 200


def check_shape(name: object, n_rows: int, n_columns: int, *, matrix: bool = True) -> None:
    """Refuse too many rows, columns or cells."""
    limit = MATRIX_CELLS if matrix else TABLE_CELLS
    if max(n_rows, n_columns) > ROWS_OR_COLUMNS or n_rows * n_columns > limit:
        raise UserError(
            f"{name} is too large: it reaches {n_rows:,} rows of {n_columns:,} columns. The limits "
            f"are {ROWS_OR_COLUMNS:,} rows or columns and {limit:,} cells."
        )


def check_unpacked(path: Path, n_bytes: int, n_packed: int | None = None) -> None:
    """Refuse a file that unpacks, whole or in its first ``n_packed`` bytes, to implausibly much."""
    if n_bytes > max(FREE_UNPACKED_BYTES, COMPRESSION_RATIO * (n_packed or path.stat().st_size)):
        raise UserError(
            f"{path} is damaged, or unpacks to over {COMPRESSION_RATIO} times its size. "
            "If it is sound, save it as uncompressed text."
        )
