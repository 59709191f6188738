# One agent on each node. Fill in the image, which needs the dntrace package and libcurl, and the URL.
# It has not been run in a cluster.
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
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: agent
          image: YOUR-IMAGE
          command: [dntrace, agent, --pyroscope, "$(URL)", --label, "host=$(NODE)"]
          env:
            - name: URL
              value: YOUR-URL
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: DNTRACE_BASIC_AUTH
              valueFrom:
                secretKeyRef:
                  name: dntrace-agent
                  key: basic-auth
                  optional: true
          securityContext:
            privileged: true
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
