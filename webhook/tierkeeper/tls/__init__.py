"""The certificates that the webhook serves with."""
