# A patch for ../kubernetes/statefulset.yaml. Ray's clients must run on a node, so the pod joins as one without CPUs.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bitnear
spec:
  serviceName: bitnear
  selector:
    matchLabels:
      app.kubernetes.io/name: bitnear
  template:
    spec:
      containers:
        - name: bitnear
          command:
            - sh
            - -c
            - >-
              ray start --address="$BITNEAR_RAY_ADDRESS" --num-cpus=0 --object-store-memory=268435456
              --disable-usage-stats && exec bitnear serve
          env:
            - { name: BITNEAR_RAY_ADDRESS, value: "bitnear-ray-head-svc:6379" }
            - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
            - { name: RAY_TMPDIR, value: /tmp }
            - { name: TMPDIR, value: /tmp }
            - { name: RAY_AUTH_MODE, value: token }
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: { name: bitnear-ray, key: auth_token }
          volumeMounts:
            - { name: ray, mountPath: /tmp }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - { name: ray, emptyDir: {} }
        - { name: shared-memory, emptyDir: { medium: Memory } }
