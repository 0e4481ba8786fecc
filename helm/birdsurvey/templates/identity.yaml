{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "birdsurvey.serviceAccount" . | quote }}
  labels: {{- include "birdsurvey.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
{{- if not .Values.ray.existingTokenSecret }}
{{- $name := include "birdsurvey.tokenSecret" . }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace $name }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "birdsurvey.labels" . | nindent 4 }}
data:
  # Running pods hold the token, so an upgrade keeps it.
  auth_token: {{ dig "data" "auth_token" (randAlphaNum 64 | b64enc) $installed | quote }}
{{- end }}
