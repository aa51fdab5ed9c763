"""The steps that turn lists of files and rules into a row for each encode."""
