"""The quota tree and plans, for people and programs."""
