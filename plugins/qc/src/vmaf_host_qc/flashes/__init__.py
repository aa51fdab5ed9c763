"""Flashes that may cause seizures, as ITU-R BT.1702 and WCAG 2 define them."""
