"""From files to a ``Cohort``, and from a ``Cohort`` to model inputs."""
