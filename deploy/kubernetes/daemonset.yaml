# One agent on each node. Fill in the image, which deploy/Containerfile makes, and the server's URL.
# The namespace has to allow privileged pods, because the agent sees the processes of the whole node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dntrace-agent
spec:
  selector:
    matchLabels:
      app: dntrace-agent
  template:
    metadata:
      labels:
        app: dntrace-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: YOUR-IMAGE
          args: [agent, --pyroscope, YOUR-URL, --exclude-namespace, kube-system, --metrics, "0.0.0.0:9464"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: DNTRACE_BASIC_AUTH
              valueFrom:
                secretKeyRef:
                  name: dntrace-agent
                  key: basic-auth
                  optional: true
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The default profile of AppArmor would keep the agent from the processes outside its own.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              # Where kernel.perf_event_paranoid is over 2, as on Debian and Ubuntu, add SYS_ADMIN.
              add: [PERFMON, SYS_PTRACE, DAC_OVERRIDE]
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          volumeMounts:
            - name: certificates
              mountPath: /etc/ssl/certs
              readOnly: true
      volumes:
        - name: certificates
          hostPath:
            path: /etc/ssl/certs
