"""The CapacityPolicy: its schema, and how it applies to a namespace and a pod."""
