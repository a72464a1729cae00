apiVersion: v1
kind: Service
metadata:
  name: nimbus
spec:
  clusterIP: None
  # A daemon becomes ready only once the others reach it, so its name must resolve before that.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nimbus}
  ports:
    - {name: thrift, port: 6627}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nimbus
spec:
  serviceName: nimbus
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nimbus}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nimbus, app.kubernetes.io/part-of: gale}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise each start would open the daemon's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nimbus
          image: gale
          imagePullPolicy: IfNotPresent
          args: [storm, nimbus]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD).nimbus.$(NAMESPACE).svc
          ports:
            - {name: probes, containerPort: 9621}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: conf, mountPath: /conf}
            - {name: data, mountPath: /data}
            - {name: logs, mountPath: /logs}
        - name: logviewer
          image: gale
          imagePullPolicy: IfNotPresent
          args: [storm, logviewer]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD).nimbus.$(NAMESPACE).svc
          ports:
            - {name: logs, containerPort: 8000}
          livenessProbe:
            httpGet: {path: /healthz, port: logs}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: logs}
            periodSeconds: 5
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: conf, mountPath: /conf}
            - {name: logs, mountPath: /logs}
      volumes:
        - {name: conf, configMap: {name: gale}}
        - {name: logs, emptyDir: {}}
  # The volume holds the topologies' jars and checkpoints.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nimbus
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nimbus}
