apiVersion: apps/v1
kind: Deployment
metadata:
  name: ragsplice
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: ragsplice }
  template:
    metadata:
      labels: { app: ragsplice }
    spec:
      # The services' own variables would start with RAGSPLICE_, as the settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Above the pause before stopping and limits.drain_ms together, so that open answers finish.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: ragsplice }
      containers:
        - name: ragsplice
          image: ragsplice
          ports:
            - { name: http, containerPort: 8787 }
          envFrom:
            - secretRef: { name: ragsplice }
          env:
            # Named again, so that a pod cannot start without it and keep a store of its own.
            - name: RAGSPLICE_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: ragsplice, key: RAGSPLICE_DATABASE_URL }
            - { name: RAGSPLICE_QDRANT_URL, value: "http://ragsplice-qdrant:6334" }
            - { name: RAGSPLICE_REDIS_URL, value: "redis://ragsplice-redis:6379" }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            # All pods lose the database together, and plain answers are better than none.
            httpGet: { path: "/readyz?allow=database_down", port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Until the service has stopped sending new connections.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: models, mountPath: /models }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: models, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: ragsplice
spec:
  selector: { app: ragsplice }
  ports:
    - { name: http, port: 8787, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ragsplice
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: ragsplice }
---
# Qdrant and Redis have no password.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ragsplice-private
spec:
  podSelector:
    matchExpressions:
      - { key: app, operator: In, values: [ragsplice-qdrant, ragsplice-redis] }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: ragsplice }
