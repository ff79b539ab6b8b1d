# Nothing in it needs to outlive a restart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ragsplice-redis
spec:
  selector:
    matchLabels: { app: ragsplice-redis }
  template:
    metadata:
      labels: { app: ragsplice-redis }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: redis:7-alpine
          args: [--save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: redis }
---
apiVersion: v1
kind: Service
metadata:
  name: ragsplice-redis
spec:
  selector: { app: ragsplice-redis }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
