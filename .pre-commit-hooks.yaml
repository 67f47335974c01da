- id: tierkeeper
  name: tierkeeper check
  description: Give Kubernetes manifests the verdict that the cluster would.
  entry: tierkeeper check --skip-other-files
  language: python
  files: (?i)\.(ya?ml|json)$
  # The files are context for each other, so they must not be split among processes.
  require_serial: true
