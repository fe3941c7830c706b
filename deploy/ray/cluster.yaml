# For KubeRay 1.6 or later. Every pod runs the same image as the service, built with the extra `ray`.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: bitnear-ray
spec:
  rayVersion: "2.61.0" # that in the image
  authOptions: # any client of a cluster can run code on it
    mode: token
    secretName: bitnear-ray
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # so it holds no segments
      include-dashboard: "false"
      disable-usage-stats: "true"
      node-manager-port: "6380"
      object-store-memory: "268435456"
    template:
      spec:
        enableServiceLinks: false
        automountServiceAccountToken: false
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile:
            type: RuntimeDefault
        volumes: &volumes
          - { name: scratch, emptyDir: {} } # the compiled kernels, and Ray's logs and sockets
        containers:
          - &node
            name: ray
            image: bitnear:0.1.0 # build it, push it where your cluster can pull it, and name it here
            env:
              - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
              - { name: RAY_USAGE_STATS_REPORT_URL, value: "http://127.0.0.1:1/" } # or Ray reports that they are off
              - { name: TMPDIR, value: /tmp }
            volumeMounts:
              - { name: scratch, mountPath: /data, subPath: data }
              - { name: scratch, mountPath: /tmp, subPath: tmp }
            resources:
              requests: { cpu: "1", memory: 2Gi }
              limits: { cpu: "1", memory: 2Gi }
            securityContext:
              readOnlyRootFilesystem: true
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
            # KubeRay's own probes need the dashboard's agent, which the extra does not install.
            readinessProbe:
              tcpSocket: { port: 6380 }
            livenessProbe:
              tcpSocket: { port: 6380 }
              failureThreshold: 12
  workerGroupSpecs:
    - groupName: shards
      replicas: 3
      minReplicas: 1
      maxReplicas: 32
      rayStartParams:
        node-manager-port: "6380"
        object-store-memory: "268435456"
        memory: "21474836480" # for segments: 4 GiB below the limit
      template:
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - <<: *node
              resources:
                requests: { cpu: "8", memory: 24Gi }
                limits: { cpu: "8", memory: 24Gi }
