# Nights and weekends at zero. A FederatedHPA leaves a workload at 0 alone, and takes over again in the morning.
apiVersion: autoscaling.karmada.io/v1alpha1
kind: CronFederatedHPA
metadata:
  name: api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  rules:
  - {name: morning, schedule: "0 8 * * MON-FRI", timeZone: Europe/Warsaw, targetReplicas: 2}
  - {name: evening, schedule: "0 19 * * MON-FRI", timeZone: Europe/Warsaw, targetReplicas: 0}
