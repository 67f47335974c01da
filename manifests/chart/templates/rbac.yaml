{{- $permissions := .Files.Get "generated/permissions.yaml" | fromYaml }}
{{- if eq .Values.tls.source "self" }}
{{- range $scope, $rules := $permissions.ownCertificates }}
{{- $_ := set $permissions $scope (concat (get $permissions $scope) $rules) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tierkeeper
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "tierkeeper.labels" . | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: tierkeeper
  {{- if eq $kind "Role" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "tierkeeper.labels" $ | nindent 4 }}
rules:
  {{- include "tierkeeper.rulesWithWorkloads" (dict "root" $ "rules" (get $permissions $kind)) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: tierkeeper
  {{- if eq $kind "Role" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "tierkeeper.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: tierkeeper}
subjects:
  - {kind: ServiceAccount, name: tierkeeper, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
