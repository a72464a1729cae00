# What all daemons share. Apply this directory to a namespace of its own: kubectl apply -n NAMESPACE -f deploy/kubernetes
apiVersion: v1
kind: ConfigMap
metadata:
  name: gale
data:
  storm.yaml: |
    storm.zookeeper.servers: [zookeeper-0.zookeeper]
    nimbus.seeds: [nimbus-0.nimbus, nimbus-1.nimbus]
    storm.local.dir: /data
    storm.log.dir: /logs
    gale.metrics.ports: {nimbus: 9621, supervisor: 9622}
---
# Whoever reaches Nimbus, the UI or ZooKeeper can run code on the cluster, so only this namespace's pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gale
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: gale}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
