"""What to measure: models, features and their options."""
