"""The experiments that chose the defaults. They read training rows only."""
