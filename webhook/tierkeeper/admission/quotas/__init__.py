"""Writes to ElasticQuotas, alone and as a plan."""
