"""Talking to the API server: watches, lookups and coordination between replicas."""
