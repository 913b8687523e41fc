"""Tables become a ``Cohort``, and a cohort is split into folds."""
