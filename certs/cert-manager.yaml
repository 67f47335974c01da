# A CA and a serving certificate for Tierkeeper, for an installation without the chart.
#
# Mount the Secret tierkeeper-issued-tls (without subPath, which never updates), and pass that folder
# to `serve --cert-dir`. Then annotate both webhook configurations with
#   cert-manager.io/inject-ca-from: tierkeeper-system/tierkeeper
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: tierkeeper-self-signed, namespace: tierkeeper-system}
spec:
  selfSigned: {}
---
# A CA of its own keeps caBundle the same when the serving certificate is renewed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tierkeeper-ca, namespace: tierkeeper-system}
spec:
  isCA: true
  commonName: tierkeeper-ca
  secretName: tierkeeper-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: tierkeeper-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: tierkeeper-ca, namespace: tierkeeper-system}
spec:
  ca: {secretName: tierkeeper-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tierkeeper, namespace: tierkeeper-system}
spec:
  secretName: tierkeeper-issued-tls
  dnsNames: [tierkeeper.tierkeeper-system.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: tierkeeper-ca}
