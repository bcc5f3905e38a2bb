"""A disk that fills up, for the tests of both packages."""

import resource
from contextlib import contextmanager


@contextmanager
def file_size_limit(n_bytes):
    """Stands in for a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
