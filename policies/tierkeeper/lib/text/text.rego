# METADATA
# description: |
#   Wording shared by the rules. They build messages with string interpolation,
#   which runs inside Wasm, whereas `sprintf` would call back into Python.
package tierkeeper.lib.text

# METADATA
# description: The singular of a side of `resources`.
noun := {"requests": "request", "limits": "limit"}

# METADATA
# description: A resource's name after "a" or "an".
with_article(resource) := $"an {resource}" if {
	substring(resource, 0, 1) in {"a", "e", "i", "o"}
} else := $"a {resource}"

# METADATA
# description: How a value misses a `min` or a `max`, and what would pass.
breach := {
	"max": {"problem": "above the maximum", "fix": "at most"},
	"min": {"problem": "below the minimum", "fix": "at least"},
}

# METADATA
# description: At most five names, and how many were left out.
some_of(names) := concat(", ", names) if {
	count(names) <= 5
} else := $`{concat(", ", array.slice(names, 0, 5))} and {count(names) - 5} more`
