"""Background work and cached results that outlive a request."""
