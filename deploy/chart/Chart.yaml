apiVersion: v2
name: eqclass
description: A second kube-scheduler with eqclass as its sidecar
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
