"""The record of decisions: writing it, telling tenants, and reading it back."""
