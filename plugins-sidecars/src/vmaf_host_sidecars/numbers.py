"""Numbers as other programs read them on a command line."""

from decimal import Decimal


def decimal(value: float) -> str:
    """Return a number's shortest form, with no exponent and no trailing `.0`."""
    return format(Decimal(repr(value + 0.0)).normalize(), "f")
