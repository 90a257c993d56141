# One shard for each pod of an indexed job. See docs/clusters.md.
# Change the image, the claim, the arguments, and the number of shards in both places.
apiVersion: batch/v1
kind: Job
metadata:
  name: ragsolver
spec:
  completionMode: Indexed
  completions: 16  # the number of shards
  parallelism: 16
  # A new pod resumes its shard, once the old one has released the directory.
  backoffLimitPerIndex: 3
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailIndex  # bad usage, which no retry mends
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels: {app: ragsolver}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      hostUsers: false  # `procMount: Unmasked` requires it
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: ragsolver
          image: registry.example.com/ragsolver:mathlib
          # `command` would replace the image's entrypoint, which RagSolver needs.
          args:
            - eval
            - problems.jsonl
            - --shard=$(JOB_COMPLETION_INDEX)/16  # the number of shards
            - --out=shards/$(JOB_COMPLETION_INDEX)
            - --workers=8  # a pod sees all the cores of its node
          resources:
            requests: {cpu: "8", memory: 32Gi}
            limits: {memory: 32Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # Bubblewrap makes a user namespace and mounts its own /proc.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: home, mountPath: /var/lib/ragsolver}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: work  # ReadWriteMany; holds problems.jsonl, and receives shards/
          persistentVolumeClaim: {claimName: ragsolver}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# No traffic in or out. A model endpoint needs an egress rule.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ragsolver
spec:
  podSelector:
    matchLabels: {app: ragsolver}
  policyTypes: [Ingress, Egress]
