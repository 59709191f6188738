# The agent beside one app. It shares only the pod's processes and /tmp, and runs as the app's user.
# That needs kernel.perf_event_paranoid at 2 or less on the node, and leaves the kernel's frames out.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  securityContext:
    runAsUser: 1654
    runAsGroup: 1654
  initContainers:
    - name: dntrace
      image: YOUR-IMAGE
      restartPolicy: Always
      args: [agent, --pyroscope, YOUR-URL, --label, "namespace=$(NAMESPACE)", --label, "pod=$(POD)"]
      env:
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        # The default seccomp profiles forbid perf_event_open to a container without capabilities.
        seccompProfile:
          type: Unconfined
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: tmp
          mountPath: /tmp
  containers:
    - name: shop
      image: YOUR-APP
      volumeMounts:
        - name: tmp
          mountPath: /tmp
  volumes:
    - name: tmp
      emptyDir: {}
