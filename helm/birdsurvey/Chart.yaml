apiVersion: v2
name: birdsurvey
description: Count the birds in imagery that is copied to a bucket, on a KubeRay cluster
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
