"""Run the same functions on a Ray cluster."""

from tamis.distributed.connection import running_on

__all__ = ["running_on"]
