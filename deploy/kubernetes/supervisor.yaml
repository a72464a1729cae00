apiVersion: v1
kind: Service
metadata:
  name: supervisor
spec:
  clusterIP: None
  # Workers run on while Nimbus is down and no supervisor is ready, and must still find each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: supervisor}
  ports:
    - {name: thrift, port: 6628}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: supervisor
spec:
  serviceName: supervisor
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: supervisor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: supervisor, app.kubernetes.io/part-of: gale}
    spec:
      terminationGracePeriodSeconds: 60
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
        - name: supervisor
          image: gale
          imagePullPolicy: IfNotPresent
          args: [storm, supervisor]
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: GALE_CONF_STORM_LOCAL_HOSTNAME
              value: $(POD).supervisor.$(NAMESPACE).svc
          # This ends the drain of the pod's last stop. Unlike a postStart hook, a probe is tried again until Nimbus answers.
          startupProbe:
            exec:
              command: [sh, -c, 'exec gale drain --undo "$GALE_CONF_STORM_LOCAL_HOSTNAME"']
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 720
          lifecycle:
            preStop:
              exec:
                # The time limit leaves the supervisor time to stop its workers, even if Nimbus hangs.
                command: [sh, -c, 'exec timeout 30 gale drain "$GALE_CONF_STORM_LOCAL_HOSTNAME"']
          ports:
            - {name: probes, containerPort: 9622}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 10
          resources:
            # The limits size the slots and the capacities.
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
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
              value: $(POD).supervisor.$(NAMESPACE).svc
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
  # The volume holds the supervisor's id, so that a pod that returns is given its workers again at once.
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
  name: supervisor
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: supervisor}
