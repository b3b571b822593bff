# kind creates whatever is here. The node's own settings are all the network that one node needs.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-network-plugin, namespace: kube-system}
