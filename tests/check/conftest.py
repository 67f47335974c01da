import pytest


@pytest.fixture(autouse=True)
def keep_bytecode(monkeypatch):
    """Container images often forbid it, and then every command compiles the package anew."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
