"""What can be measured, and how a call chooses."""
