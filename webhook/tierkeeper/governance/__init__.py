"""What only the whole cluster shows: scans, reports and diagnoses."""
