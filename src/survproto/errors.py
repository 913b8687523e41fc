"""The errors that survproto raises on purpose."""


class UserError(ValueError):
    """Input or settings that cannot work. The message names the cause and the way out."""


class UndefinedMetricError(UserError):
    """A statistic has no value on these patients. The message gives the reason."""
