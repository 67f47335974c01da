"""Learn a policy, preview a change to one, or print its schema."""
