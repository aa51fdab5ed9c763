"""From lists of files and rules to a row for each encode."""
