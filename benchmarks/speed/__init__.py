"""Every feature timed through every interface, beside its peer. Each module is one table."""
