# The rights that a debug container needs to record a running pod:
#
#   kubectl debug shop-0 --target=shop --image=YOUR-IMAGE --profile=general --custom=deploy/kubernetes/debug.yaml \
#     --attach -- /dntrace collect-linux --profile requests --duration 30s -o /proc/1/root/tmp/shop.nettrace
securityContext:
  runAsUser: 0
  runAsNonRoot: false
  capabilities:
    drop: [ALL]
    add: [PERFMON, SYS_PTRACE, DAC_OVERRIDE]
