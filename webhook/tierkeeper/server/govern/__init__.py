"""The governance service, as a process."""
