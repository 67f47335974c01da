project:
  roots: [policies]
rules:
  style:
    # The helpers that word a message read the pod's facts. Passing them along would be noise.
    external-reference:
      level: ignore
  performance:
    # It takes a test's helper function for production code.
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
