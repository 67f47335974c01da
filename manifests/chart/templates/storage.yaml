{{- /*
RBAC cannot restrict `create` by name, so these ship empty and the replicas fill them. They have no
`data` key, which keeps an upgrade from touching their contents.
*/ -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ (.Files.Get "generated/permissions.yaml" | fromYaml).ledger }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tierkeeper.labels" . | nindent 4 }}
{{- if eq .Values.tls.source "self" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: tierkeeper-tls
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tierkeeper.labels" . | nindent 4 }}
type: Opaque
{{- end }}
