# For kube-apiserver's --audit-policy-file. Metadata is the lowest level that keeps Tierkeeper's
# annotations, and it logs no object's content. If you have a policy already, see that it logs
# writes at this level or above: the first rule that matches decides.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Frequent writes that Tierkeeper never judges.
  - level: None
    resources:
      - group: ""
        resources:
          [configmaps, endpoints, events, nodes, nodes/status, pods/binding, secrets, serviceaccounts/token]
      - group: authentication.k8s.io
      - group: authorization.k8s.io
      - group: coordination.k8s.io
      - group: discovery.k8s.io
      - group: events.k8s.io
  # Routine status reports. Anyone else's are kept, since a status write can change labels.
  - level: None
    userGroups: ["system:nodes", "system:serviceaccounts:kube-system"]
    resources:
      - {group: "", resources: ["*/status"]}
      - {group: apps, resources: ["*/status"]}
      - {group: batch, resources: ["*/status"]}
      - {group: policy, resources: ["*/status"]}
  # Every other write, so that the kinds that a CapacityPolicy adds are covered too.
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
