"""Kubernetes semantics, as pure functions of raw JSON objects."""
