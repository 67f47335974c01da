"""The pipeline that every verdict comes from: defaults, facts, Rego, modes."""
