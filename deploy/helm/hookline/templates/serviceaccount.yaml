apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hookline.metadata" (list $ "") | nindent 2 }}
automountServiceAccountToken: false
