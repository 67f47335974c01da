"""What `make generate` writes. Modules run in the order of their names."""
