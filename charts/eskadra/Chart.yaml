apiVersion: v2
name: eskadra
description: A multi-cluster Kubernetes control plane that speaks Karmada's API
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
