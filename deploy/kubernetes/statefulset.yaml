apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bitnear
  labels:
    app.kubernetes.io/name: bitnear
spec:
  serviceName: bitnear
  replicas: 1 # one process owns the data: a second replica would be another, empty database
  selector:
    matchLabels:
      app.kubernetes.io/name: bitnear
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bitnear
    spec:
      enableServiceLinks: false # or the Service would set BITNEAR_PORT to a tcp:// address
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # the pause below, BITNEAR_SHUTDOWN_SECONDS, and time to close the store
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: bitnear
          image: bitnear:0.1.0 # build it, push it where your cluster can pull it, and name it here
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: BITNEAR_API_KEY
              valueFrom:
                secretKeyRef: { name: bitnear, key: api-key }
            - name: BITNEAR_READ_KEY
              valueFrom:
                secretKeyRef: { name: bitnear, key: read-key, optional: true }
          volumeMounts:
            - name: data
              mountPath: /data
          resources: # searches use as many threads as the CPU limit
            requests: { cpu: "2", memory: 4Gi }
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop: # requests keep coming until the Service has heard that the pod is going
              exec:
                command: [sleep, "5"]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
