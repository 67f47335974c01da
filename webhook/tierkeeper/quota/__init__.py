"""ElasticQuotas: every dialect in one tree, capacity and fair share. Pure."""
