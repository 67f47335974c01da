{{- define "tierkeeper.certManagerObject" -}}
apiVersion: cert-manager.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- include "tierkeeper.labels" .root | nindent 4 }}
{{- end }}
{{- if eq .Values.tls.source "certManager" }}
{{ include "tierkeeper.certManagerObject" (dict "root" $ "kind" "Certificate" "name" "tierkeeper") }}
spec:
  secretName: tierkeeper-issued-tls
  dnsNames: [tierkeeper.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" "tierkeeper-ca") | toJson }}
{{- if not .Values.tls.issuerRef }}
{{- /* A self-signed serving certificate would change `caBundle` at each renewal, with no overlap. */}}
---
{{ include "tierkeeper.certManagerObject" (dict "root" $ "kind" "Issuer" "name" "tierkeeper-ca") }}
spec:
  ca: {secretName: tierkeeper-ca}
---
{{ include "tierkeeper.certManagerObject" (dict "root" $ "kind" "Certificate" "name" "tierkeeper-ca") }}
spec:
  isCA: true
  commonName: tierkeeper-ca
  secretName: tierkeeper-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: tierkeeper-self-signed}
---
{{ include "tierkeeper.certManagerObject" (dict "root" $ "kind" "Issuer" "name" "tierkeeper-self-signed") }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
