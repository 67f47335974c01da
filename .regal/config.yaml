project:
  roots: [policies]
rules:
  style:
    # The helpers that word a message read the pod's facts. Passing them along would be noise.
    external-reference:
      level: ignore
