"""One module a command, named after it. Each offers `command`: a function, or a Typer group."""
