"""Work with bundles of custom Rego rules."""
