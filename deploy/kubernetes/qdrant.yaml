# One node. While it is away, searches go by keyword, and if it loses its data the proxies refill it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ragsplice-qdrant
spec:
  serviceName: ragsplice-qdrant
  selector:
    matchLabels: { app: ragsplice-qdrant }
  template:
    metadata:
      labels: { app: ragsplice-qdrant }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: qdrant
          image: qdrant/qdrant:v1.17.1
          env:
            - { name: QDRANT__TELEMETRY_DISABLED, value: "true" }
          ports:
            - { name: grpc, containerPort: 6334 }
          readinessProbe:
            httpGet: { path: /readyz, port: 6333 }
          volumeMounts:
            - { name: vectors, mountPath: /qdrant/storage }
  volumeClaimTemplates:
    - metadata: { name: vectors }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: ragsplice-qdrant
spec:
  selector: { app: ragsplice-qdrant }
  ports:
    - { name: grpc, port: 6334, targetPort: grpc }
