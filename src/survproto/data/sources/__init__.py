"""Where cohorts come from: folders, data frames and downloads."""

from survproto.data.sources.loading import load

__all__ = ["load"]
