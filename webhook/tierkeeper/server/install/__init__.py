"""What a cluster must be told of Tierkeeper: webhook rules and permissions."""
