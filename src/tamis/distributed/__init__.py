"""Run the same functions on a Ray cluster."""

from tamis.distributed.connection import running_on, taking_ray

__all__ = ["running_on", "taking_ray"]
