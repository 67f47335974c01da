"""What is known of the cluster, as slim records. Watches or files fill it."""
