"""Reports as pictures, plots, pages and text."""
