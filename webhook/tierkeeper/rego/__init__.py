"""Rego bundles, and the engines that evaluate them."""
