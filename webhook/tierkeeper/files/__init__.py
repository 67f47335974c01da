"""YAML and JSON in, objects with positions out."""
