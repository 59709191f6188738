"""Put one parameter of a test in a tier."""

import pytest


def in_full(value):
    """The test runs with this value only in the tier 'full'."""
    return pytest.param(value, marks=pytest.mark.full)
