"""What every format's reader hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from survproto.formats.matrices import Matrix
from survproto.formats.tables import Table


@dataclass(frozen=True)
class Contents:
    """The matrices of a file or download, and what it says about their samples.

    Attributes:
        matrices: For each view, a function that reads it. A file's only matrix has the name ``""``.
        tables: Tables with a row per sample that come with the matrices.
        usual_name: The name for a file's only matrix, if the format tells what was measured.
    """

    matrices: dict[str, Callable[[], Matrix]]
    tables: list[Table] = field(default_factory=list)
    usual_name: str = ""
