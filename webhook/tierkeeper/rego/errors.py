"""How Rego can fail."""


class EngineError(Exception):
    """An evaluation gave no usable result. This must never be read as "allowed"."""


class BundleError(Exception):
    """A bundle cannot be built or loaded."""
