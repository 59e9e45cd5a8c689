"""The sections that give a model's estimates."""
