# Equal instances on your PostgreSQL. Create the secret first; see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ragsplice.yaml, qdrant.yaml, redis.yaml]
images:
  - name: ragsplice
    # Where you have pushed the image that docker/Dockerfile builds.
    newName: registry.example.com/ragsplice
    newTag: latest
