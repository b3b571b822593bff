apiVersion: v2
name: release
description: An ordinary chart, which knows nothing of a fleet
version: 1.0.0
