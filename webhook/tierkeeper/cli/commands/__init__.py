"""One module a command, named after it and offering `command`. A package is a group of them."""
