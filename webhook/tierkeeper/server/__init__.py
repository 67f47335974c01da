"""The webhook: a thin HTTPS shell around the pipeline."""
