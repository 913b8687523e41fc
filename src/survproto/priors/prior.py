"""A prior: the summaries of several cancers, and its file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

from survproto.data.cohort import Cohort
from survproto.data.recognition import KnownPatients
from survproto.errors import UserError, listed
from survproto.priors.overlap import echoed_cancers
from survproto.priors.pooling import PooledView
from survproto.priors.summaries import CancerSummary, ViewSummary
from survproto.storage import atomic, join_arrays, split_arrays

FORMAT = 1
SHIPPED = "tcga"
FILE = "prior.safetensors"
OWN_SHARE = 1 / 3  # The cancer that the user names gets at least this share of the weight.


@dataclass(frozen=True, eq=False)
class Prior:
    """What several cancers have taught.

    Attributes:
        cancers: The summary of each.
        network: A network that was trained on all of them: its ``features`` by view, and its
            ``weights`` by name. It is empty if there is none.
        own: The cancer that the patients have, if the user has said so.
        left_out: The cancers that were removed, as a rule because they share patients with a
            cohort.
        lost_network: Whether a network was removed with them.
        digest: The checksum of its file.
    """

    cancers: dict[str, CancerSummary]
    network: dict[str, Any] = field(default_factory=dict)
    own: str | None = None
    left_out: tuple[str, ...] = ()
    lost_network: bool = False
    digest: str = ""

    @classmethod
    def load(cls, name: str, own: str | None = None) -> "Prior":
        """Open the shipped prior, a prior's file, or the folder that ``pretrain`` wrote."""
        path = Path(__file__).with_name(f"{name}.safetensors") if name == SHIPPED else Path(name)
        path = path.expanduser() / FILE if path.expanduser().is_dir() else path.expanduser()
        if not path.is_file():
            raise UserError(
                f"There is no prior {path}. Give {SHIPPED}, null or what pretrain wrote."
            )
        prior = _parse(path.read_bytes(), path)
        if own is not None and (own := own.casefold()) not in prior.cancers:
            raise UserError(
                f"dataset.cancer: the prior has no {own}, only {listed(prior.cancers, 50)}. "
                "For any other cancer, leave the setting out."
            )
        return replace(prior, own=own)

    def save(self, path: Path) -> None:
        """Write one safetensors file, with the names as JSON in one of its arrays."""
        cancers = {name: asdict(cancer) for name, cancer in self.cancers.items()}
        # Most features occur in many cancers, so each name is stored once.
        views = [view for cancer in cancers.values() for view in cancer["views"].values()]
        keys = sorted({key for view in views for key in view["keys"]})
        for view in views:
            rows = np.searchsorted(keys, view["keys"])
            view["keys"] = rows.astype(np.min_scalar_type(len(keys)))
        content = {"format": FORMAT, "keys": keys, "cancers": cancers, "network": self.network}
        rest, arrays = split_arrays(content)
        arrays["json"] = np.frombuffer(json.dumps(rest, separators=(",", ":")).encode(), np.uint8)
        with atomic(path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays))

    def without(self, cohort: Cohort) -> Self:
        """The prior without each cancer that shares a patient with the cohort."""
        knowing = KnownPatients.each_knows([c.patients for c in self.cancers.values()], cohort)
        shared = [name for name, known in zip(self.cancers, knowing, strict=True) if known.any()]
        strangers = ~np.any([np.zeros(len(cohort), bool), *knowing], axis=0)
        return self.dropping([*shared, *echoed_cancers(self.cancers, cohort[strangers])])

    def dropping(self, names: Sequence[str]) -> Self:
        """The prior without these cancers. A network cannot forget one, so it goes too."""
        if unknown := set(names) - {*self.cancers, *self.left_out}:
            raise UserError(f"The prior has no {min(unknown)}, only {listed(self.cancers, 50)}.")
        dropped = tuple(name for name in self.cancers if name in names)
        return replace(
            self,
            cancers={name: cancer for name, cancer in self.cancers.items() if name not in dropped},
            network={} if dropped else self.network,
            left_out=(*self.left_out, *dropped),
            lost_network=self.lost_network or bool(dropped and self.network),
        )

    @property
    def patients(self) -> KnownPatients:
        """The patients of all its cancers."""
        return KnownPatients.union([cancer.patients for cancer in self.cancers.values()])

    @cached_property
    def views(self) -> dict[str, PooledView]:
        """Each view, pooled over the cancers that have it."""
        pooled = {}
        for view in sorted({view for cancer in self.cancers.values() for view in cancer.views}):
            parts = {name: c.views[view] for name, c in self.cancers.items() if view in c.views}
            weights = {name: float(part.n_events) for name, part in parts.items()}
            if self.own in weights:
                others = sum(weights.values()) - weights[self.own]
                weights[self.own] = max(weights[self.own], others * OWN_SHARE / (1 - OWN_SHARE))
            pooled[view] = PooledView.of(list(parts.values()), np.array(list(weights.values())))
        return pooled

    def describe(self) -> str:
        """What is used and what was left out, in a sentence or two."""
        text = f"{len(self.cancers)} cancer{'s' * (len(self.cancers) != 1)}"
        text += " and a network" * bool(self.network)
        if self.own in self.cancers:
            text += f", with more weight on {self.own}"
        if self.left_out:
            text += f". Left out, so that no test patient is known: {listed(self.left_out, 50)}"
        if self.lost_network:
            text += ". So is its network, which has seen them: pretrain without those to use one"
        return text


@lru_cache(maxsize=2)
def _parse(content: bytes, path: Path) -> Prior:
    try:
        arrays = safetensors.numpy.load(content)
        stored = join_arrays(json.loads(arrays["json"].tobytes()), arrays)
        if stored["format"] > FORMAT:
            raise UserError(f"{path} is a prior of a newer format. Upgrade survproto.")
        keys = np.array(stored["keys"], dtype=object)
        cancers = {
            name: CancerSummary(
                {
                    view: ViewSummary(**{**part, "keys": keys[part["keys"]].tolist()})
                    for view, part in cancer["views"].items()
                },
                cancer["covariates"],
                KnownPatients.from_state(cancer["patients"]),
            )
            for name, cancer in stored["cancers"].items()
        }
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is no prior: {error!r}") from error
    return Prior(cancers, stored["network"], digest=hashlib.sha256(content).hexdigest())
