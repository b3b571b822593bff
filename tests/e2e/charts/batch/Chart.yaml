apiVersion: v2
name: batch
description: A chart without a Deployment, a StatefulSet or a DaemonSet
version: 1.0.0
