apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "hookline.selector" (list $ "registry") | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api, appProtocol: http}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "hookline.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "ingress.host is required" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "hookline.name" $ }}, port: {name: api}}
{{- end }}
{{- end }}
