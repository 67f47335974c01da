"""Keep the serving certificate current, from files or from a shared Secret."""
