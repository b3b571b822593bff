apiVersion: v2
name: eskadra-agent
description: The agent of an Eskadra pull member, which calls the hub and needs no way in
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
