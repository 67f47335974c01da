"""Pods and pod templates: their defaults, their facts and their verdict."""
